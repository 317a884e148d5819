package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"
)

const samplePause = 20 * time.Millisecond

// A peakSampler watches the server's resident memory and the size of DuckDB's write-ahead log.
type peakSampler struct {
	resident, writeAheadLog atomic.Int64 // bytes
	stopSampling            context.CancelFunc
}

func startPeakSampler(pid int, dataDir string) *peakSampler {
	ctx, stop := context.WithCancel(context.Background())
	p := &peakSampler{stopSampling: stop}
	go func() {
		for sleep(ctx, samplePause) == nil {
			raise(&p.resident, procBytes(fmt.Sprintf("/proc/%d/status", pid), "VmRSS"))
			raise(&p.writeAheadLog, totalSize(os.DirFS(dataDir), "*.wal*"))
		}
	}()
	return p
}

func (p *peakSampler) TakePeaks() string {
	resident, log := p.resident.Swap(0), p.writeAheadLog.Swap(0)
	if resident == 0 { // too short for a sample, or no /proc
		return ""
	}
	return fmt.Sprintf("Freshet peaked at %s MiB resident and %s MiB of DuckDB write-ahead log.",
		formatNumber(float64(resident)/(1<<20)), formatNumber(float64(log)/(1<<20)))
}

func raise(peak *atomic.Int64, sample int64) {
	if sample > peak.Load() {
		peak.Store(sample)
	}
}

func totalSize(dir fs.FS, pattern string) int64 {
	names, _ := fs.Glob(dir, pattern) // fails only on a malformed pattern
	var total int64
	for _, name := range names {
		if info, err := fs.Stat(dir, name); err == nil { // a checkpoint may just have removed it
			total += info.Size()
		}
	}
	return total
}
