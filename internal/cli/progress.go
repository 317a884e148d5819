package cli

import (
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// progress shows one step after another on standard error, if that is a terminal, and leaves nothing there.
type progress struct {
	mutex sync.Mutex
	bars  *mpb.Progress // nil if there is nothing to show, or no more
	bar   *mpb.Bar
	step  string
}

func newProgress() *progress {
	if !isTerminal(os.Stderr) {
		return &progress{}
	}
	return &progress{bars: mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))}
}

// show says how many bytes a step has done. One whose size is 0 gets a spinner.
func (p *progress) show(step string, done, size int64) {
	p.count(step, done, size, decor.Counters(decor.SizeB1000(0), "% .0f of % .0f"))
}

// showRows is show for the rows of a table, whose number is an estimate.
func (p *progress) showRows(step string, done, size int64) {
	p.count(step, done, size, decor.CurrentNoUnit("%d rows"))
}

func (p *progress) count(step string, done, size int64, counter decor.Decorator) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bars == nil {
		return
	}
	if step != p.step {
		p.dropBar()
		name := mpb.PrependDecorators(decor.Name(harmless(step)))
		if p.step = step; size > 0 {
			p.bar = p.bars.AddBar(0, name, mpb.AppendDecorators(counter))
		} else {
			p.bar = p.bars.AddSpinner(0, name, mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO)), mpb.BarWidth(1))
		}
	}
	p.bar.SetTotal(size, false)
	p.bar.SetCurrent(done)
}

func (p *progress) dropBar() {
	if p.bar != nil {
		p.bar.Abort(true)
	}
}

func (p *progress) end() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bars != nil {
		p.dropBar()
		p.bars.Wait()
		p.bars = nil
	}
}
