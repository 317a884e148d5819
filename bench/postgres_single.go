package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

//go:embed upsert.pgbench
var pgbenchScript string

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+) \(without initial connection time\)`)

func (p *postgres) PushSingly(ctx context.Context, records span, clients int) (time.Duration, error) {
	script := filepath.Join(p.dir, "upsert.pgbench")
	if err := os.WriteFile(script, []byte(pgbenchScript), 0o600); err != nil {
		return 0, err
	}
	output, err := exec.CommandContext(ctx, p.server.Program("pgbench"),
		"--no-vacuum", "--protocol=prepared", "--file="+script,
		fmt.Sprintf("--client=%d", clients),
		fmt.Sprintf("--transactions=%d", records.count()/int64(clients)),
		fmt.Sprintf("--define=clients=%d", clients),
		fmt.Sprintf("--define=turn=%d", records.first-int64(clients)),
		fmt.Sprintf("--define=rows=%d", p.data.rows),
		fmt.Sprintf("--define=seed=%d", int64(p.data.seed)),
		p.server.URL(postgresDatabase)).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("pgbench: %w\n%s", err, output)
	}
	match := pgbenchRate.FindSubmatch(output)
	if match == nil {
		return 0, fmt.Errorf("pgbench reported no rate:\n%s", output)
	}
	rate, err := strconv.ParseFloat(string(match[1]), 64)
	return time.Duration(float64(records.count()) / rate * float64(time.Second)), err
}
