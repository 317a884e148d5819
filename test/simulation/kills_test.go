package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/project"
	"freshet/internal/warehouse/enginetest"
)

// toll counts the kills on one engine.
type toll struct{ all, starting atomic.Int64 }

func TestTheBinaryIsKilledAtRandom(t *testing.T) {
	if *binary == "" {
		t.Skip("make soak runs this")
	}
	var embedded, postgres toll
	all := maps.Clone(scenes)
	all["everything"] = scene{newPostings, newNights, newChains, newChanges, newMirror, newPolled, newQueue, newPruning}
	playAll(t, all, func(t *testing.T, site enginetest.Site, parts scene) {
		k := &killer{world: newWorld(t, site, parts), toll: &embedded, chance: rand.New(rand.NewPCG(*seed, 1)), startUp: time.Second / 4}
		if site.URL != "" {
			k.toll = &postgres
		}
		k.play(k, func() bool { return 2*k.all.Load() < int64(*kills) })
	})
	t.Logf("seed %d: %d kills on DuckDB and %d on PostgreSQL, of which %d during a start", *seed,
		embedded.all.Load(), postgres.all.Load(), embedded.starting.Load()+postgres.starting.Load())
}

// killer runs the real binary, and sends it SIGKILL.
type killer struct {
	*world
	*toll
	chance  *rand.Rand
	startUp time.Duration // the last one's, which is the measure of how busy the machine is

	process *exec.Cmd
	end     context.CancelFunc
	log     strings.Builder
	ready   atomic.Bool
	armed   bool
	timer   *time.Timer // nil unless the process is doomed
}

func (k *killer) start() (context.Context, *api.Client, error) {
	life, end := context.WithCancel(context.Background())
	k.process, k.end = exec.CommandContext(life, *binary, "-C", k.site.Dir, "serve", "--json", "--listen", "127.0.0.1:0"), end
	k.log.Reset()
	k.ready.Store(false)
	k.process.Stderr = &k.log
	stdout, err := k.process.StdoutPipe()
	k.must(err)
	began := time.Now()
	k.must(k.process.Start())
	if k.armed && k.chance.IntN(4) == 0 {
		k.doom(time.Duration(k.chance.Int64N(int64(k.startUp))))
	}
	client := &api.Client{}
	if json.NewDecoder(stdout).Decode(&struct{ URL *string }{&client.URL}) != nil || client.URL == "" {
		k.stop()
		return life, nil, fmt.Errorf("the server has not started: %s", &k.log)
	}
	k.ready.Store(true)
	if k.startUp = time.Since(began); k.armed && k.chance.IntN(3) == 0 { // it is still recovering
		k.doom(k.moment())
	}
	client.Token, err = auth.ReadOwnerToken(filepath.Join(k.site.Dir, project.DataFolder))
	return life, client, err
}

// moment is as likely to be within a short act as within a long one.
func (k *killer) moment() time.Duration {
	return time.Duration(2 * float64(k.startUp) / math.Pow(200, k.chance.Float64()))
}

func (k *killer) doom(after time.Duration) {
	if k.timer != nil {
		return
	}
	end := k.end
	k.timer = time.AfterFunc(after, func() {
		if k.all.Add(1); !k.ready.Load() {
			k.starting.Add(1)
		}
		k.suffer("SIGKILL")
		end()
	})
}

func (k *killer) stop() {
	if k.timer != nil {
		k.timer.Stop()
		k.timer = nil
	}
	if k.end(); k.process.ProcessState != nil {
		return
	}
	if _ = k.process.Wait(); k.process.ProcessState.Exited() { // the state says how it has ended
		k.Errorf("the server has ended by itself:\n%s", &k.log)
	} else if k.Failed() {
		k.Logf("the server's log:\n%.5000s", &k.log)
	}
}

func (k *killer) arm(act string) {
	if k.armed = act != ""; k.armed && k.process != nil {
		k.doom(k.moment())
	}
}

func (*killer) wantsAgain() bool { return false }
