package main

import (
	"fmt"
	"strings"
)

// A dialect holds the only two things in which the systems' queries differ.
type dialect struct {
	currentRows      string
	changedAtSeconds string
}

var (
	standardSQL   = dialect{"bookings", "cast(date_part('epoch', changed_at) as bigint)"}
	clickHouseSQL = dialect{"bookings final", "toUnixTimestamp(changed_at)"}
)

const sumOfCents = "sum(amount) * 100"

// checksum reads every column of every row.
func (d dialect) checksum(keys keyKind) string {
	key := "sum(id)"
	if keys == textKeys {
		key = sumOfText("id")
	}
	terms := []string{"count(*)", key, "sum(seq)", "sum(quantity)", sumOfText("agency"), sumOfText("ticket"),
		sumOfCents, "sum(booked_on - date '1970-01-01')", "sum(" + d.changedAtSeconds + ")"}
	for i, term := range terms {
		terms[i] = asBigint(term)
	}
	return fmt.Sprintf("select %s from %s", strings.Join(terms, ", "), d.currentRows)
}

func (d dialect) groupBy() string {
	return fmt.Sprintf("select agency, count(*), %s from %s group by agency order by agency", asBigint(sumOfCents), d.currentRows)
}

// sumOfText sums textTerm.
func sumOfText(column string) string { return fmt.Sprintf("sum(ascii(%[1]s) * length(%[1]s))", column) }

// asBigint makes every system write a sum in the same way.
func asBigint(expression string) string { return "cast(" + expression + " as bigint)" }
