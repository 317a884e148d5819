package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const churnKeys, churnReplaced = 2000, 200

// churnWorkload shows whether disk and memory level off. Each round is an activation of its own.
var churnWorkload = workload{
	name: "churn", title: "Replacing 200 of 2,000 keys again and again, with a retention of 5 s", lowerIsBetter: true,
	fromEmpty: true, intKeysOnly: true, once: true, unhurried: true,
	adjust: func(opts *options) { opts.settings = "retention: {staging: 5s, history: 5s}\n" },
	run:    runChurn,
}

func runChurn(ctx context.Context, s *store) (figures []figure, _ error) {
	f, data := s.system.(*freshet), os.DirFS(filepath.Join(s.dir, ".freshet"))
	random := rand.New(rand.NewPCG(s.data.seed, 0))
	var quantities [churnKeys]int64
	replace := func(rows []int, round int64) error {
		var body []byte
		for _, row := range rows {
			r := s.data.record(int64(row))
			r.quantity, quantities[row] = round, round
			body = appendNDJSON(body, s.data.keys, r)
		}
		_, err := f.post(ctx, pushPath+"?wait=active", ndjsonType, body)
		return err
	}
	if err := replace(random.Perm(churnKeys), 0); err != nil {
		return nil, err
	}
	for rounds := range (span{1, s.opts.rounds + 1}).split((s.opts.rounds + 3) / 4) {
		var disk int64
		for round := rounds.first; round < rounds.end; round++ {
			if err := replace(random.Perm(churnKeys)[:churnReplaced], round); err != nil {
				return nil, err
			}
			disk = max(disk, totalSize(data, "*"))
		}
		upTo := " up to round " + formatNumber(float64(rounds.end-1))
		figures = append(figures, figure{"MiB on disk" + upTo, float64(disk) / (1 << 20)},
			figure{"MiB resident" + upTo, float64(f.resident.Swap(0)) / (1 << 20)})
		log.Print("churn: ", figures[len(figures)-2:])
	}
	var sum int64
	for _, quantity := range quantities {
		sum += quantity
	}
	got, err := f.Query(ctx, "select count(*), cast(sum(quantity) as bigint) from bookings")
	if err != nil {
		return nil, err
	}
	return figures, got.mustEqual(answer{{fmt.Sprint(churnKeys), fmt.Sprint(sum)}})
}
