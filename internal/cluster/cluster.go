// Package cluster lets several processes run one project on one PostgreSQL database, which does all the deciding.
//
// Each process is a member, and renews its lease every second (pulse.go). One whose lease has run out on the database's
// clock is expelled by whoever notices: it is marked, its sessions are ended, and only then is its work free for others.
// Every write checks the mark within its own transaction (fence.go). So a transaction of an expelled member has either
// been ended or fails, however long the process was frozen, and wherever. When it wakes, it cancels all that it was
// doing before it joins again.
//
// Work that needs one owner is a duty (duty.go). What only a duty's owner can do, the others ask of it (errand.go).
// Notifications say when there is something to look at (news.go), and everyone also looks without them.
//
// A member that has not joined is alone, as that of an embedded project is. It has every duty, and costs nothing.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
)

// Member is this process among the others.
type Member struct {
	DB *control.DB
	ID string

	// These run single statements, so that a frozen process holds no lock in them. They are nil while it is alone.
	pulse, post *sql.DB

	life    context.Context // ends when it leaves
	leave   context.CancelFunc
	running sync.WaitGroup
	beat    lifecycle.Bell
	news    news

	mutex       sync.Mutex
	changed     chan struct{} // closed when any of what follows has changed
	self        about
	view        view
	term        context.Context // ends when it loses touch; nil from then until it has it again
	endTerm     context.CancelCauseFunc
	allowed     int64 // the latest plan under which it may write; see Expect
	begun       int   // beats
	ended       int   // the last of them that has succeeded
	breaks      int   // see Breaks
	steppedDown bool
	duties      func() []string
	yielding    map[string]bool
	holdings    map[*holding]bool
	errands     map[string]handler
}

// NewID makes the id of a member.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// Tag has the sessions that are opened with an address bear a member's id, by which they are found when it is expelled.
func Tag(address, id string) string {
	const key, longest = "application_name=", 40 // of PostgreSQL's 63 bytes
	base, query, _ := strings.Cut(address, "?")
	name, kept := os.Getenv("PGAPPNAME"), []string{}
	for pair := range strings.SplitSeq(query, "&") {
		if given, found := strings.CutPrefix(pair, key); found {
			name, _ = url.QueryUnescape(given) // a broken one gives way to the default
		} else if pair != "" {
			kept = append(kept, pair)
		}
	}
	name = cmp.Or(name[:min(len(name), longest)], "freshet") + "-" + id
	return base + "?" + strings.Join(append(kept, key+strings.ReplaceAll(url.QueryEscape(name), "+", "%20")), "&")
}

// New makes a member that is alone.
func New(db *control.DB, id string) *Member {
	m := &Member{
		DB: db, ID: id, beat: lifecycle.NewBell(), changed: make(chan struct{}), news: newNews(),
		holdings: map[*holding]bool{}, errands: map[string]handler{}, duties: func() []string { return nil },
	}
	m.life, m.leave = context.WithCancel(context.Background())
	return m
}

func (m *Member) isAlone() bool { return m.pulse == nil }

// Join makes it one of the processes of the database at an address, until Leave. It has the project's folder to itself,
// so whoever has had that before is dead, and need not be waited for.
func (m *Member) Join(ctx context.Context, address, folder, release string) error {
	settings := map[string]string{"search_path": "freshet", "idle_session_timeout": "0"}
	own, err := control.PostgresConfig(Tag(address, m.ID+pulseSuffix), settings)
	if err != nil {
		return err
	}
	tagged, err := control.PostgresConfig(Tag(address, m.ID), settings)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // it is only shown
	m.self = about{Host: host, PID: os.Getpid(), Folder: folder, Release: release, StartedAt: control.Now()}
	m.pulse, m.post = control.HastyPool(own, 1), control.HastyPool(tagged, 3)
	p := &pulse{Member: m}
	if err := p.join(ctx); err != nil {
		return control.ExplainPostgres(err)
	}
	m.running.Go(p.run)
	m.running.Go(func() { m.listen(tagged) })
	m.running.Go(m.send)
	m.Follow(questionsFor(m.ID), (&desk{Member: m, open: map[string]context.CancelFunc{}}).look)
	return nil
}

// Retire ends the errands that it does for others, and its following of news. Its lease then runs out.
func (m *Member) Retire() {
	m.leave()
	m.running.Wait()
}

// Leave frees its duties at once. Nothing may be writing any more.
func (m *Member) Leave() error {
	if m.Retire(); m.isAlone() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	m.mutex.Lock()
	self, _ := json.Marshal(m.self) // it holds nothing that JSON cannot
	m.mutex.Unlock()
	_, _ = m.pulse.ExecContext(ctx, statements.Render("leave", nil), m.ID, string(self)) // if that fails, its lease runs out
	m.tell(topicMembers, "")
	m.flush(ctx)
	return errors.Join(m.pulse.Close(), m.post.Close())
}

// edit changes what the mutex guards, stops the work that is no longer this member's, and wakes whoever waits.
func (m *Member) edit(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
	for h := range m.holdings {
		if !h.holds() {
			h.cancel(ErrMoved)
		}
	}
	close(m.changed)
	m.changed = make(chan struct{})
}

// until returns once a condition holds, which it tests under the mutex.
func (m *Member) until(ctx context.Context, holds func() bool) error {
	for {
		m.mutex.Lock()
		reached, changed := holds(), m.changed
		m.mutex.Unlock()
		if reached {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-m.life.Done():
			return problem.New(problem.Unavailable, "the server is stopping")
		}
	}
}

// HasCompany reports whether another process is using the database, or was a moment ago.
func (m *Member) HasCompany() bool {
	if m.isAlone() {
		return false
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.ContainsFunc(m.view.members, func(other member) bool { return other.id != m.ID && (other.holds() || other.silence < remembered) })
}
