package cluster

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"freshet/internal/problem"
)

// Housekeeping is the duty for all that belongs to no daemon: retention, alerts and notifications.
const Housekeeping = "housekeeping"

// Daemon gives the duty for a daemon's number, or for none.
func Daemon(number int) string {
	if number == 0 {
		return Housekeeping
	}
	return "daemon " + strconv.Itoa(number)
}

// Duty names the one to which some work belongs at present. It must not block.
type Duty func() string

// Keeping is the Duty that is always Housekeeping.
func Keeping() string { return Housekeeping }

// Share says which duties there are. The function must not block.
func (m *Member) Share(duties func() []string) { m.say(func() { m.duties = duties }) }

// Volunteer says whether the member is to have duties.
func (m *Member) Volunteer(willing bool) {
	m.say(func() { m.self.Willing = willing && !m.steppedDown })
}

// StepDown is for a server that is about to stop. It gives up its duties if another server can take them.
func (m *Member) StepDown() {
	m.say(func() {
		succeeds := func(other member) bool {
			return other.id != m.ID && other.URL != "" && slices.Contains(m.candidates(), other.id)
		}
		m.steppedDown = slices.ContainsFunc(m.view.members, succeeds)
		m.self.Willing = m.self.Willing && !m.steppedDown
	})
}

// Reconsider says that there are other duties now, or that some work belongs to another.
func (m *Member) Reconsider() { m.say(func() {}) }

// candidates are those among whom the duties are shared: the servers, and only if there is none the commands.
func (m *Member) candidates() []string {
	var servers, commands []string
	for _, one := range m.view.members {
		if one.id == m.ID {
			one.about = m.self
		}
		switch {
		case one.state != alive || !one.Willing || one.Differs != "":
		case one.URL != "":
			servers = append(servers, one.id)
		default:
			commands = append(commands, one.id)
		}
	}
	if len(servers) > 0 {
		return servers
	}
	return commands
}

// share says who is to have each duty. All members come to the same from the same view. As few as possible move, until
// nobody has two daemons more than another. Housekeeping is little work, and does not count.
func share(duties []string, owners map[string]string, candidates []string) map[string]string {
	shares, load := map[string]string{}, map[string]int{}
	if len(candidates) == 0 {
		return shares
	}
	idlest := func() string { return slices.MinFunc(candidates, func(a, b string) int { return load[a] - load[b] }) }
	give := func(duty, to string) {
		if duty != Housekeeping {
			load[shares[duty]]--
			load[to]++
		}
		shares[duty] = to
	}
	for _, duty := range duties {
		if slices.Contains(candidates, owners[duty]) {
			give(duty, owners[duty])
		}
	}
	for _, duty := range duties {
		if shares[duty] == "" {
			give(duty, idlest())
		}
	}
	for _, duty := range slices.Backward(duties) {
		if duty != Housekeeping && load[shares[duty]] > load[idlest()]+1 {
			give(duty, idlest())
		}
	}
	return shares
}

// isFit reports whether the member may work at all.
func (m *Member) isFit() bool {
	return m.term != nil && m.self.Differs == "" && m.view.plan <= m.allowed
}

// ownerOf gives nothing while a duty is between two owners. If nobody wants any, each member sees to what it needs.
func (m *Member) ownerOf(duty string) string {
	owner := m.view.owners()[duty]
	if owner == "" && len(m.candidates()) == 0 {
		owner = m.ID
	} else if owner == m.ID && (m.yielding[duty] || !m.self.Willing) {
		return ""
	}
	if owner == m.ID && !m.isFit() {
		return ""
	}
	return owner
}

// Owner gives the id of the member that has a duty, or nothing.
func (m *Member) Owner(duty Duty) string {
	if m.isAlone() {
		return m.ID
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.ownerOf(duty())
}

// IsCandidate reports whether the member may take up work that has no owner.
func (m *Member) IsCandidate() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	candidates := m.candidates()
	return m.isAlone() || m.isFit() && (len(candidates) == 0 || slices.Contains(candidates, m.ID))
}

// holding is work that goes on while a condition holds.
type holding struct {
	holds  func() bool // is called under the mutex
	duty   string      // that it was last found to belong to
	cancel context.CancelCauseFunc
}

// ErrMoved ends work whose duty is no longer this member's. An errand that fails with it is done again, by the next owner.
var ErrMoved = problem.New(problem.Unavailable, "the server is giving up this work; try again")

func (m *Member) isWorkingOn(duty string) bool {
	for h := range m.holdings {
		if h.duty == duty {
			return true
		}
	}
	return false
}

func (m *Member) holdingOf(duty Duty) *holding {
	h := &holding{}
	h.holds = func() bool {
		name := duty()
		if m.ownerOf(name) != m.ID {
			return false
		}
		h.duty = name
		return true
	}
	return h
}

// hold does work if a condition holds, with a context that ends when it no longer does. It reports whether it held throughout.
func (m *Member) hold(ctx context.Context, h *holding, work func(context.Context)) bool {
	ctx, h.cancel = context.WithCancelCause(ctx)
	defer h.cancel(nil)
	m.mutex.Lock()
	holds := h.holds()
	if holds {
		m.holdings[h] = true
	}
	m.mutex.Unlock()
	if !holds {
		return false
	}
	work(ctx)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if delete(m.holdings, h); m.yielding[h.duty] {
		m.beat.Ring()
	}
	return !errors.Is(context.Cause(ctx), ErrMoved)
}

// While runs work whenever the member has a duty, until the context ends. The duty goes to another only when work has
// returned, unless the member is expelled.
func (m *Member) While(ctx context.Context, duty Duty, work func(context.Context)) {
	m.repeat(ctx, func() *holding { return m.holdingOf(duty) }, work)
}

// WhileFit is While for work that any member does which is in touch, and has the project that was applied.
func (m *Member) WhileFit(ctx context.Context, work func(context.Context)) {
	m.repeat(ctx, func() *holding { return &holding{holds: m.isFit} }, work)
}

func (m *Member) repeat(ctx context.Context, next func() *holding, work func(context.Context)) {
	if m.isAlone() {
		work(ctx)
		return
	}
	for h := next(); ctx.Err() == nil && m.until(ctx, h.holds) == nil && !m.hold(ctx, h, work); {
		h = next()
	}
}

// IfOwner does work unless a duty is another's, once that is known.
func (m *Member) IfOwner(ctx context.Context, duty Duty, work func(context.Context) error) (err error) {
	if m.isAlone() {
		return work(ctx)
	}
	if owner, err := m.awaitOwner(ctx, duty); owner != m.ID {
		return err
	}
	if m.hold(ctx, m.holdingOf(duty), func(ctx context.Context) { err = work(ctx) }) {
		return err
	}
	return ctx.Err()
}

// awaitOwner fails if there is not going to be one.
func (m *Member) awaitOwner(ctx context.Context, duty Duty) (owner string, err error) {
	ctx, stop := m.During(ctx)
	defer stop()
	var refusal error
	err = m.until(ctx, func() bool {
		if owner = m.ownerOf(duty()); owner == "" && m.self.Differs != "" && len(m.candidates()) == 0 {
			refusal = m.refusal()
		}
		return owner != "" || refusal != nil
	})
	return owner, errors.Join(refusal, Explain(ctx, err))
}
