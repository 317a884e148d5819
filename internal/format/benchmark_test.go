package format

import (
	"bytes"
	"fmt"
	"io"
	"syscall"
	"testing"
)

const bookingSource = `key: id, fields: {id: bigint, agency: text, customer: integer, amount: "decimal(12,2)", ` +
	`currency: text, booked_on: date, changed_at: timestamptz, cancelled: boolean}`

func bookings(records int) (body []byte) {
	for i := range records {
		body = fmt.Appendf(body, `{"id":%d,"agency":"A%04d","customer":%d,"amount":%d.%02d,"currency":"EUR",`+
			`"booked_on":"2026-03-%02d","changed_at":"2026-03-01T12:%02d:00Z","cancelled":false}`+"\n",
			1_000_000+i, i%500, i*7, i%5000, i%100, 1+i%28, i%60)
	}
	return body
}

func BenchmarkDecodeJSON(b *testing.B) {
	l := layoutOf(b, bookingSource)
	for _, records := range []int{1, 20_000} {
		body := bookings(records)
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if decoded, err := l.DecodeJSON(body); err != nil || decoded.Invalid > 0 {
					b.Fatal(err, decoded.Invalid)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
		})
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	const records = 20_000
	l, body := layoutOf(t, bookingSource), bookings(records)
	if allocations := testing.AllocsPerRun(3, func() { _, _ = l.DecodeJSON(body) }); allocations > records/50 {
		t.Errorf("%v allocations for %d records", allocations, records)
	}
}

func bookingsCSV(records int) []byte {
	body := []byte("id,agency,customer,amount,currency,booked_on,changed_at,cancelled\n")
	for i := range records {
		body = fmt.Appendf(body, "%d,A%04d,%d,%d.%02d,EUR,2026-03-%02d,2026-03-01T12:%02d:00Z,false\n",
			1_000_000+i, i%500, i*7, i%5000, i%100, 1+i%28, i%60)
	}
	return body
}

func bookingsWorkbook(records int) []byte {
	rows := []byte(textRow("id", "agency", "customer", "amount", "currency", "booked_on", "changed_at", "cancelled"))
	for i := range records {
		rows = fmt.Appendf(rows, `<row r="%d"><c r="A%[1]d"><v>%[1]d</v></c><c r="B%[1]d" t="s"><v>0</v></c>`+
			`<c r="C%[1]d"><v>%[1]d</v></c><c r="D%[1]d" s="4"><v>%[1]d.25</v></c><c r="E%[1]d" t="s"><v>1</v></c>`+
			`<c r="F%[1]d" s="1"><v>46085</v></c><c r="G%[1]d" s="2"><v>46085.5</v></c><c r="H%[1]d" t="b"><v>0</v></c></row>`, i+2)
	}
	return []byte(workbookOf("", "Bookings", string(rows)))
}

func BenchmarkDecodeFile(b *testing.B) {
	const records = 300_000
	l := layoutOf(b, bookingSource)
	for _, format := range []struct {
		name  string
		write func(records int) []byte
	}{
		{"csv", bookingsCSV}, {"ndjson", bookings}, {"xlsx", bookingsWorkbook},
		{"parquet", func(records int) []byte { return []byte(bookingsParquet(b, fmt.Sprint(records))) }},
	} {
		b.Run(format.name, func(b *testing.B) {
			body := format.write(records)
			b.ReportAllocs()
			start := cpuTime(b)
			for b.Loop() {
				var valid int64
				err := l.DecodeFile(b.Context(), fileOf("", body), func(part Decoded, _ int64) error {
					valid += part.Records - part.Invalid
					return nil
				})
				if err != nil || valid != records {
					b.Fatal(err, valid)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*records), "cpu-ns/record")
		})
	}
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func fileOf(name string, content []byte) File {
	return File{Name: name, Content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}
}
