package cluster

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"freshet/internal/control"
)

// The states of a member. One that is lost is being expelled, and still has its duties.
const (
	alive = "alive"
	lost  = "lost"
	gone  = "gone"
	left  = "left"
)

// about is what a member says of itself.
type about struct {
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Folder    string    `json:"folder"`
	Release   string    `json:"release"`
	StartedAt time.Time `json:"started_at"`
	URL       string    `json:"url"`     // empty for a command
	Willing   bool      `json:"willing"` // to have duties
	Plan      int64     `json:"plan"`
	Doubts    int       `json:"doubts"`  // see Doubt
	Differs   string    `json:"differs"` // why it cannot follow the latest plan
}

func (a about) name() string {
	if address, err := url.Parse(a.URL); err == nil && a.URL != "" {
		return a.Host + ":" + address.Port()
	}
	return fmt.Sprintf("%s/%d", a.Host, a.PID)
}

// member is a row of the table members.
type member struct {
	about
	id, state string
	silence   time.Duration
	duties    []string
	connected bool
}

func (m member) holds() bool { return m.state == alive || m.state == lost }

type pool struct{ *sql.DB }

func (p pool) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return p.QueryContext(ctx, query, args...)
}

// readMembers takes all for connected unless it is to probe.
func readMembers(ctx context.Context, from *sql.DB, probe bool) (all []member, _ error) {
	err := control.Select(pool{from}, statements.Render("members", probe)).Each(ctx, func(rows *sql.Rows) error {
		var m member
		var about, duties []byte
		if err := rows.Scan(&m.id, &m.state, &m.silence, &about, &duties, &m.connected); err != nil {
			return err
		}
		err := cmp.Or(json.Unmarshal(about, &m.about), json.Unmarshal(duties, &m.duties))
		m.silence *= time.Microsecond
		all = append(all, m)
		return err
	})
	return all, err
}

// view is the database as one beat has found it.
type view struct {
	members []member
	plan    int64
}

// String changes whenever someone may have to act on the view.
func (v view) String() string {
	text := fmt.Sprint(v.plan)
	for _, m := range v.members {
		text += fmt.Sprint(m.id, m.state, m.URL, m.Willing, m.Plan, m.Differs, m.duties)
	}
	return text
}

// castsDoubt reports whether, since an earlier view, another member may have left something half done.
func (v view) castsDoubt(earlier view, self string) bool {
	return slices.ContainsFunc(v.members, func(now member) bool {
		var was member
		if i := slices.IndexFunc(earlier.members, func(m member) bool { return m.id == now.id }); i >= 0 {
			was = earlier.members[i]
		}
		return now.id != self && (now.Doubts > was.Doubts || now.state == gone && was.state != gone)
	})
}

// Doubt says that a command may have been cut short between two commits. It goes with the lease, so it cannot get lost.
func (m *Member) Doubt() { m.say(func() { m.self.Doubts++ }) }

func (v view) owners() map[string]string {
	owners := map[string]string{}
	for _, m := range v.members {
		for _, duty := range m.duties {
			if m.holds() {
				owners[duty] = m.id
			}
		}
	}
	return owners
}

func (v view) without(id string, duties []string) view {
	v.members = slices.Clone(v.members)
	for i, m := range v.members {
		if m.id == id {
			v.members[i].duties = slices.DeleteFunc(slices.Clone(m.duties), func(duty string) bool { return slices.Contains(duties, duty) })
		}
	}
	return v
}

// Server is a process that uses the database: one that serves, or a command that runs by itself.
type Server struct {
	Name      string    `json:"name" doc:"Its host and port; of a command, its host and process"`
	URL       string    `json:"url,omitempty" doc:"As its own machine reaches it. A command has none"`
	State     string    `json:"state" enum:"running,differs,silent,lost" doc:"A silent one is about to lose its lease"`
	Differs   string    `json:"differs,omitempty" doc:"How its project differs from the one that has been applied"`
	Runs      []string  `json:"runs" doc:"Its daemons, and housekeeping"`
	Release   string    `json:"release"`
	StartedAt time.Time `json:"started_at"`
	Silence   float64   `json:"silent_seconds" doc:"Since it last renewed its lease"`
	This      bool      `json:"this" doc:"It has given this answer"`

	ID string `json:"-"`
}

// The states of a Server.
const (
	Running = "running"
	Differs = "differs"
	Silent  = "silent"
	Lost    = "lost"
)

// IsPresent reports whether it answers.
func (s Server) IsPresent() bool { return s.State == Running || s.State == Differs }

// Servers lists the members as they are now, with the servers that were lost lately and have not been started again.
// It is empty for one that is alone.
func (m *Member) Servers(ctx context.Context) ([]Server, error) {
	servers := []Server{}
	if m.isAlone() {
		return servers, nil
	}
	all, err := readMembers(ctx, m.post, true)
	for _, one := range all {
		s := Server{
			Name: one.name(), URL: one.URL, State: Running, Differs: one.Differs, Runs: one.duties, Release: one.Release,
			StartedAt: one.StartedAt, Silence: one.silence.Round(time.Millisecond).Seconds(), This: one.id == m.ID, ID: one.id,
		}
		succeeds := func(other member) bool {
			return other.URL != "" && other.Host == one.Host && other.Folder == one.Folder && other.StartedAt.After(one.StartedAt)
		}
		switch {
		case one.state == left || one.state != alive && (one.URL == "" || slices.ContainsFunc(all, succeeds)):
			continue
		case one.state != alive:
			s.State, s.Runs = Lost, []string{}
		case !one.connected || one.silence > lease/2:
			s.State = Silent
		case one.Differs != "":
			s.State = Differs
		}
		servers = append(servers, s)
	}
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return servers, control.ExplainPostgres(err)
}

// NameOf gives what users call a member, or nothing if it is not known.
func (m *Member) NameOf(id string) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if i := slices.IndexFunc(m.view.members, func(one member) bool { return one.id == id }); i >= 0 {
		return m.view.members[i].name()
	}
	return ""
}

// Serve says that the member is a server.
func (m *Member) Serve(url string) { m.say(func() { m.self.URL = url }) }

// say is edit for what the others have to learn.
func (m *Member) say(change func()) {
	m.edit(change)
	m.beat.Ring()
}

// Present is the SQL for the ids of the members whose work nobody else may take up.
const Present = "(select id from members where state in ('alive', 'lost'))"
