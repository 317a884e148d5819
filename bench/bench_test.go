package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// smallOptions have so few rows that one body changes a key several times.
func smallOptions(t *testing.T) options {
	t.Helper()
	opts, err := parseOptions(strings.Fields(
		"-rows 301 -filerows 501 -changes 1001 -bodies 400 -singles 640 -duration 100ms -runs 1 -copyrows 301 -tables 3 -chdb ../.cache/chdb"))
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestPeersAgreeWithTheLedger(t *testing.T) {
	opts := smallOptions(t)
	for _, c := range []*contender{postgresContender, replicaContender, clickHouseContender, duckDBContender} {
		for _, keys := range opts.keys {
			if c == replicaContender && keys == textKeys { // each of its workloads starts two servers
				continue
			}
			t.Run(c.name+"/"+string(keys), func(t *testing.T) {
				if testing.Short() && c != duckDBContender {
					t.Skip("-short leaves out the servers")
				}
				err := compete(t.Context(), c, keys, opts, &report{})
				if errors.As(err, new(notInstalledError)) && os.Getenv("CI") == "" {
					t.Skip(err)
				}
				if err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}

func TestTheTriggerKeepsEachReplacedRow(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the servers")
	}
	s, err := openStore(t.Context(), indexedContender, dataset{keys: textKeys, rows: 30}, smallOptions(t))
	if errors.As(err, new(notInstalledError)) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.close() })
	if err := s.preload(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := engineWorkload(1).run(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	const versions = `select count(*) from bookings_history h join (
		select id, valid_from from bookings union all select id, valid_from from bookings_history
	) next on next.id = h.id and next.valid_from = h.valid_to`
	if got, err := s.system.Query(t.Context(), versions); err != nil || got.value() != "500" {
		t.Errorf("of 500 replaced rows, %s end where their next version begins (error: %v)", got.value(), err)
	}
}

func TestAFailedWorkloadSparesTheOthers(t *testing.T) {
	opts, results, broken := smallOptions(t), &report{}, errors.New("broken")
	opts.workloads = nil
	for _, title := range []string{"fails on the shared store", "shares it", "fails alone", "is alone"} {
		opts.workloads = append(opts.workloads, workload{
			title: title, peers: []peer{{contender: duckDBContender}}, fromEmpty: strings.HasSuffix(title, "alone"),
			run: func(context.Context, *store) ([]figure, error) {
				if strings.HasPrefix(title, "fails") {
					return nil, broken
				}
				return []figure{{"seconds", 1}}, nil
			},
		})
	}
	err := compete(t.Context(), duckDBContender, intKeys, opts, results)
	if got := results.tables; !errors.Is(err, broken) || len(got) != 2 || got[0].title != "shares it" || got[1].title != "is alone" {
		t.Errorf("got %v, and the report:\n%s", err, results.markdown())
	}
}

func TestChecksumNoticesAChangeInEachColumn(t *testing.T) {
	for _, damage := range []string{
		"id = id || '0'", "seq = seq + 1", "quantity = quantity + 1", "agency = lower(agency)", "ticket = ticket[:-2]",
		"amount = amount + 0.01", "booked_on = booked_on + 1", "changed_at = changed_at + interval 1 second",
	} {
		t.Run(damage, func(t *testing.T) {
			s, err := openStore(t.Context(), duckDBContender, dataset{keys: textKeys, rows: 100}, options{})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = s.close() })
			if err := s.preload(t.Context()); err != nil {
				t.Fatal(err)
			}
			if _, err := s.system.Query(t.Context(), "update bookings set "+damage+" where seq = 7"); err != nil {
				t.Fatal(err)
			}
			err = s.verify(t.Context(), s.system.Query, s.upcoming(0))
			if err == nil || !strings.Contains(err.Error(), "wrong answer") {
				t.Errorf("want a wrong answer, got: %v", err)
			}
		})
	}
}

func TestReadRaw(t *testing.T) {
	const stream = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nServer: x\r\n\r\n{}" +
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n" +
		"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 2\r\nContent-Length: 4\r\n\r\nbusy"
	for name, responses := range map[string]*bufio.Reader{
		"at once":      bufio.NewReader(strings.NewReader(stream)),
		"byte by byte": bufio.NewReader(iotest.OneByteReader(strings.NewReader(stream))),
	} {
		if err := errors.Join(readRaw(responses), readRaw(responses)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		err := readRaw(responses)
		if overload, _ := errors.AsType[overloadError](err); overload.retryAfter != 2*time.Second {
			t.Errorf("%s: want to be told to retry after 2 s, got: %v", name, err)
		}
	}
}

func TestVerdict(t *testing.T) {
	measured := func(c *contender, value float64) entry { return entry{contender: c, runs: [][]figure{{{"", value}}}} }
	for _, test := range []struct {
		ours, theirs  float64
		lowerIsBetter bool
		want          string
	}{
		{4000, 1000, false, "4.00× 4×: met"},
		{3999, 1000, false, "3.99× 4×: **missed**"},
		{1000, 5000, true, "5.00× 4×: met"},
		{4000, 1000, true, "0.25× 4×: **missed**"},
	} {
		results := table{workload: workload{lowerIsBetter: test.lowerIsBetter}, entries: []entry{measured(freshetContender, test.ours)}}
		lead, verdict := results.compare(measured(postgresContender, test.theirs), 4)
		if got := lead + " " + verdict; got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
