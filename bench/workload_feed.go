package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// feedWorkload has the rows come in one activation, which is the worst case for a first read.
var feedWorkload = workload{
	name: "feed", title: "A subscriber's first read, and its read of as many changes", fromEmpty: true, once: true,
	peers: []peer{{onPostgresContender, "", 0}},
	run: func(ctx context.Context, s *store) ([]figure, error) {
		if _, err := runFile(ctx, s); err != nil {
			return nil, err
		}
		reader := &subscriber{store: s}
		first, err := reader.catchUp(ctx, "first read")
		if err != nil {
			return nil, err
		}
		changes := s.upcoming(s.data.rows)
		if err := s.system.Preload(ctx, s.bodies(changes)); err != nil {
			return nil, err
		}
		s.ledger.advance(changes.end)
		later, err := reader.catchUp(ctx, "changes")
		return append(first, later...), err
	},
}

// A subscriber keeps the first and third terms of the checksum: the count of the rows, and the sum of their seq.
type subscriber struct {
	*store
	token      string
	rows, seqs int64
}

// itself finds the server in a variant too.
func (f *freshet) itself() *freshet { return f }

var pageHead = regexp.MustCompile(`^\{"token":"([^"]+)","more":(true|false)`)

func (s *subscriber) catchUp(ctx context.Context, what string) ([]figure, error) {
	f := s.system.(interface{ itself() *freshet }).itself()
	f.resident.Store(0)
	var records, slowest float64
	began, used := time.Now(), processorTime(f.process.PID())
	for more := true; more; {
		asked := time.Now()
		page, err := f.api.call(ctx, http.MethodGet, "/v1/stores/bookings/feed?subscriber=bench&after="+s.token, "", nil)
		head := pageHead.FindSubmatch(page)
		if head == nil {
			return nil, f.process.Explain(fmt.Errorf("no page of the feed: %w: %.200s", err, page))
		}
		s.token, more, slowest = string(head[1]), string(head[2]) == "true", max(slowest, milliseconds(time.Since(asked)))
		records += float64(s.add(page))
	}
	took, used := time.Since(began), processorTime(f.process.PID())-used
	want := s.ledger.checksum()[0]
	return []figure{
		{what + ": records/s", records / took.Seconds()}, {what + ": server's processor ms", milliseconds(used)},
		{what + ": slowest page, ms", slowest}, {what + ": MiB resident", float64(f.resident.Load() >> 20)}, {what + ": records", records},
	}, answer{{fmt.Sprint(s.rows), fmt.Sprint(s.seqs)}}.mustEqual(answer{{want[0], want[2]}})
}

// add counts a page's records. It does not decode them, which would take longer than serving them.
func (s *subscriber) add(page []byte) (records int) {
	for record := range bytes.SplitSeq(page, []byte(`{"_mode":"`)) {
		if _, rest, found := bytes.Cut(record, []byte(`,"seq":`)); found {
			seq, _ := strconv.ParseInt(string(rest[:bytes.IndexAny(rest, ",}")]), 10, 64) // the sum shows a failure
			sign := int64(1)
			if bytes.HasPrefix(record, []byte("before")) {
				sign = -1
			}
			s.rows, s.seqs, records = s.rows+sign, s.seqs+sign*seq, records+1
		}
	}
	return records
}

// processorTime is a process's user and system time, or 0 where there is no /proc.
func processorTime(pid int) (used time.Duration) {
	const userTime, tick = 11, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > userTime+1 {
		for _, field := range fields[userTime : userTime+2] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}
