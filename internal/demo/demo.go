// Package demo makes up the bookings of the travel-agency example.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"freshet/internal/api"
)

var (
	agencies     = []string{"Berlin", "Lisbon", "London", "Madrid", "New York", "Zurich"}
	currencies   = []string{"EUR", "EUR", "GBP", "EUR", "USD", "CHF"} // by agency
	destinations = []string{"Bali", "Cape Town", "Crete", "Kyoto", "Lima", "Oslo", "Reykjavik", "Vancouver"}
)

// The rates are made up too.
const rates = `{"currency": "EUR", "rate": 1} {"currency": "GBP", "rate": 1.17}
	{"currency": "USD", "rate": 0.92} {"currency": "CHF", "rate": 1.05}`

// firstBooking leaves the low ids to the user's own pushes.
const firstBooking = 1000

// Run pushes some 50 bookings, changes and cancellations a second until the context ends. It calls ready once there is
// something to see.
func Run(ctx context.Context, client *api.Client, ready func()) error {
	push := func(source string, body []byte) error {
		_, err := client.Send(ctx, http.MethodPost, "/v1/sources/"+source+"/records?wait=active", body)
		return err
	}
	a := &agency{}
	if err := push("fx", []byte(rates)); err != nil {
		return err
	}
	if err := push("web", a.events(2000)); err != nil {
		return err
	}
	ready()
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-tick:
			if err := push("web", a.events(10)); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type agency struct{ bookings, sent int }

// events gives so many records as NDJSON. One in a thousand has an amount that is no number.
func (a *agency) events(count int) []byte {
	var body bytes.Buffer
	for range count {
		id, luck := firstBooking+a.bookings, rand.IntN(100)
		if luck < 30 && a.bookings > 0 {
			id = firstBooking + rand.IntN(a.bookings)
		} else {
			a.bookings++
		}
		travellers := 1 + rand.IntN(4)
		amount := fmt.Sprintf("%d.%02d", travellers*(200+rand.IntN(1500)), rand.IntN(100))
		if a.sent++; a.sent%1000 == 0 {
			amount = "on request"
		} else if luck < 5 {
			fmt.Fprintf(&body, `{"id": %d, "_mode": "delete"}`+"\n", id)
			continue
		}
		office := id % len(agencies)
		fmt.Fprintf(&body, `{"id": %d, "agency": %q, "destination": %q, "travellers": %d, "amount": %q, "currency": %q}`+"\n",
			id, agencies[office], destinations[rand.IntN(len(destinations))], travellers, amount, currencies[office])
	}
	return body.Bytes()
}
