package main

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"time"
)

// An encoding appends one record to a body, as a line.
type encoding func(body []byte, keys keyKind, r record) []byte

// A layout is the text before each of a record's eight values, and after the last.
type layout [9]string

var (
	csvLayout     = layout{"", ",", ",", ",", ",", ",", ",", ",", "\n"}
	intKeyLayout  = ndjsonLayout("")
	textKeyLayout = ndjsonLayout(`"`)
)

func ndjsonLayout(keyQuote string) layout {
	return layout{`{"id":` + keyQuote, keyQuote + `,"seq":`, `,"quantity":`, `,"agency":"`, `","ticket":"`,
		`","amount":`, `,"booked_on":"`, `","changed_at":"`, "\"}\n"}
}

func appendCSV(body []byte, keys keyKind, r record) []byte {
	return csvLayout.append(body, keys, r)
}

func appendNDJSON(body []byte, keys keyKind, r record) []byte {
	if keys == textKeys {
		return textKeyLayout.append(body, keys, r)
	}
	return intKeyLayout.append(body, keys, r)
}

func (l *layout) append(b []byte, keys keyKind, r record) []byte {
	b = appendKey(append(b, l[0]...), keys, r.row)
	b = strconv.AppendInt(append(b, l[1]...), r.seq, 10)
	b = strconv.AppendInt(append(b, l[2]...), r.quantity, 10)
	b = appendAgency(append(b, l[3]...), r.agency)
	b = appendTicket(append(b, l[4]...), r.ticket)
	b = appendAmount(append(b, l[5]...), r.cents)
	b = appendTime(append(b, l[6]...), r.bookedOn*secondsPerDay, len(time.DateOnly))
	b = appendTime(append(b, l[7]...), r.changedAt, len(time.DateTime))
	return append(b, l[8]...)
}

func appendKey(b []byte, keys keyKind, row int64) []byte {
	if keys == intKeys {
		return strconv.AppendInt(b, row, 10)
	}
	var key [16]byte
	binary.BigEndian.PutUint64(key[:8], murmur2(row, 0))
	binary.BigEndian.PutUint64(key[8:], murmur2(^row, 0))
	return hex.AppendEncode(b, key[:])
}

func appendAgency(b []byte, agency int64) []byte {
	return append(append(b, byte('A'+agency)), agencySuffix...)
}

func appendTicket(b []byte, ticket int64) []byte { return strconv.AppendInt(b, ticket, 16) }

func appendAmount(b []byte, cents int64) []byte {
	return append(strconv.AppendInt(b, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}

// appendTime cuts RFC 3339 short, because Go writes that several times faster than any other layout.
func appendTime(b []byte, unix int64, length int) []byte {
	return time.Unix(unix, 0).UTC().AppendFormat(b, time.RFC3339)[:len(b)+length]
}

func (d dataset) body(records span, encode encoding) []byte {
	const roomPerRecord = 210
	body := make([]byte, 0, records.count()*roomPerRecord)
	for seq := records.first; seq < records.end; seq++ {
		body = encode(body, d.keys, d.record(seq))
	}
	return body
}
