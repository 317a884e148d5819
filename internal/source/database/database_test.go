package database

import (
	"cmp"
	"errors"
	"math/big"
	"testing"
	"time"

	"freshet/internal/source"
)

type decimal struct {
	coefficient int64
	exponent    int32
}

func (d decimal) Decompose([]byte) (byte, bool, []byte, int32) {
	return 0, d.coefficient < 0, big.NewInt(d.coefficient).Bytes(), d.exponent
}

// The values are what the drivers' sources decode each type into.
func TestTheValuesOfSQLServerAndHANA(t *testing.T) {
	sqlserver := &driverSession{typeOf: sqlserverType, writerFor: sqlserverWriter}
	hana := &driverSession{typeOf: hanaType, writerFor: hanaWriter}
	at := time.Date(2026, 1, 2, 9, 0, 0, 123456700, time.UTC)
	for _, c := range []struct {
		of               *driverSession
		native           string
		precision, scale int64
		value            any
		want             string
	}{
		{sqlserver, "BIT", 0, 0, true, "boolean true"},
		{sqlserver, "REAL", 0, 0, float64(float32(0.1)), "double 0.1"},
		{sqlserver, "MONEY", 0, 0, []byte("-922337203685477.5808"), "decimal(19,4) -922337203685477.5808"},
		{sqlserver, "DECIMAL", 38, 10, []byte("1.5000000000"), "decimal(38,10) 1.5000000000"},
		{sqlserver, "DATE", 0, 0, at.Truncate(24 * time.Hour), "date 2026-01-02"},
		{sqlserver, "TIME", 0, 3, at.Truncate(time.Millisecond), "time 09:00:00.123"},
		{sqlserver, "DATETIME2", 0, 7, at, "timestamp 2026-01-02 09:00:00.1234567"},
		{sqlserver, "DATETIMEOFFSET", 0, 7, at.In(time.FixedZone("", 19800)), "timestamptz 2026-01-02 14:30:00.1234567+05:30"},
		{sqlserver, "VARBINARY", 0, 0, []byte{}, "bytes "},
		{sqlserver, "XML", 0, 0, "<a/>", "text <a/>"},
		{hana, "FIXED8", 12, 2, decimal{-5, -2}, "decimal(12,2) -0.05"},
		{hana, "DECIMAL", 34, 32767, decimal{12, 3}, "none 12000"},
		{hana, "LONGDATE", 0, 0, at, "timestamp 2026-01-02 09:00:00.1234567"},
		{hana, "SECONDTIME", 0, 0, at.Truncate(time.Second), "time 09:00:00"},
		{hana, "NVARCHAR", 0, 0, []byte("é"), "text é"},
		{hana, "NCLOB", 0, 0, "long", "text long"},
	} {
		column := c.of.typeOf(c.native, c.precision, c.scale)
		column.Native = c.native
		text, err := c.of.writer(column)([]byte{}, c.value)
		if got := cmp.Or(column.Moment, column.Type).String() + " " + string(text); got != c.want || err != nil || text == nil {
			t.Errorf("%s: got %q, %v; want %q", c.native, got, err, c.want)
		}
	}
}

func TestTimesFinerThanMicrosecondsStayText(t *testing.T) {
	for value, want := range map[string]string{"2026-01-02 09:00:00.1234567": "text", "2026-01-02 09:00:00.1234560": "timestamp"} {
		column, seen := sqlserverType("DATETIME2", 0, 7), evidence{classes: map[string]bool{}}
		seen.see([]byte(value), "")
		if fitMoment(&column, seen); column.Type.String() != want {
			t.Errorf("%s gives %s", value, column.Type)
		}
		if at, err := ParseTime([]byte(value)); err != nil || at.Nanosecond() != 123456000 {
			t.Errorf("as a cursor, %s is %v, %v", value, at, err)
		}
	}
}

func TestAPasswordThatEndsTheHostIsRefused(t *testing.T) {
	for _, address := range []string{"mysql://127.0.0.1:1/rest@host/shop", "postgres://127.0.0.1:1?rest@host/shop", "hdb://127.0.0.1:1#rest@host"} {
		_, err := Connect(t.Context(), address, "")
		if blocked, _ := errors.AsType[*source.Blocked](err); blocked != errURL {
			t.Errorf("%s: %v", address, err)
		}
	}
}
