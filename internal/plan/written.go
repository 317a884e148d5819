package plan

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/warehouse"
)

// The kinds of object.
const (
	SourceKind   = "source"
	StoreKind    = "store"
	TransferKind = "transfer"
	ViewKind     = "view"
	ChainKind    = "chain"
	DaemonKind   = "daemon"
)

// Ref names an object.
type Ref struct {
	Kind string `json:"kind" enum:"source,store,transfer,view,chain,daemon,project"`
	Name string `json:"name"`
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Action is what a change does to an object.
type Action string

// The actions.
const (
	Added    Action = "added"
	Changed  Action = "changed"
	Returned Action = "returned" // it was left out, and has its data again
	Omitted  Action = "left out"
	Dropped  Action = "dropped"
)

// Revision is one version of an object's definition, as the user wrote it.
type Revision struct {
	Ref     `json:"-"`
	Version int       `json:"version"`
	Action  Action    `json:"action" enum:"added,changed,returned,left out,dropped"`
	YAML    string    `json:"yaml" doc:"With ${NAME} in place. Empty where the object was left out or dropped"`
	By      string    `json:"by" doc:"Whose token applied it, or start"`
	At      time.Time `json:"at"`

	// digests tell when a ${NAME} has another value. They are a JSON object, by name.
	digests string
}

func selectRevisions(ctx context.Context, from control.Reader, distinct, rest string, args ...any) ([]Revision, error) {
	query := "select " + distinct + " kind, name, version, action, yaml, digests, done_by, done_at from freshet.revisions " + rest
	return control.Collect(ctx, control.Select(from, query, args...), func(r *Revision) []any {
		return []any{&r.Kind, &r.Name, &r.Version, &r.Action, &r.YAML, &r.digests, &r.By, control.Time(&r.At)}
	})
}

// Revisions lists every version of the objects with a name, the newest first.
func Revisions(ctx context.Context, from control.Reader, name string) ([]Revision, error) {
	return selectRevisions(ctx, from, "", "where name = $1 and kind <> $2 order by kind, version desc", name, project.SettingsKind)
}

func (c *Catalog) readRevisions(ctx context.Context, from control.Reader) (err error) {
	c.revisions, err = selectRevisions(ctx, from, "distinct on (kind, name)", "order by kind, name, version desc")
	return err
}

// IsNew reports whether no project has been installed yet.
func (c *Catalog) IsNew() bool { return len(c.revisions) == 0 }

func (c *Catalog) revisionOf(written project.Written) Revision {
	digests := map[string]string{}
	for name, value := range written.Variables {
		digests[name] = c.digest(value)
	}
	return Revision{Ref: Ref{written.Kind, written.Name}, YAML: written.YAML, digests: encode(digests)}
}

func (r Revision) differencesFrom(earlier Revision) []project.Difference {
	differences := project.Differences(earlier.YAML, r.YAML)
	if r.digests == earlier.digests {
		return differences
	}
	var was, now map[string]string
	_, _ = json.Unmarshal([]byte(earlier.digests), &was), json.Unmarshal([]byte(r.digests), &now) // encode made both
	var names []string
	for name, digest := range now {
		if was[name] != "" && was[name] != digest {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		differences = append(differences, project.Difference{Setting: name, Was: "(one value)", Now: "(another)"})
	}
	return differences
}

func (p *Plan) saveRevisions(ctx context.Context, tx warehouse.Tx, revisions []Revision) error {
	for _, r := range revisions {
		_, err := tx.Exec(ctx, "insert into freshet.revisions values ($1, $2, $3, $4, $5, $6, $7, $8)",
			r.Kind, r.Name, r.Version, string(r.Action), r.YAML, r.digests, p.Author, control.Now().UnixMicro())
		if err != nil {
			return err
		}
	}
	return nil
}

// IsInstalled tells whether an Install that failed has taken effect all the same, as it can when a connection is lost
// during the commit.
func (p *Plan) IsInstalled(ctx context.Context, engine warehouse.Engine) (installed bool, err error) {
	_, revisions := p.compare(p.Project)
	if len(revisions) == 0 {
		return false, nil
	}
	// Unlike a read, a write waits for a commit that is still under way.
	err = engine.Write(ctx, nil, func(tx warehouse.Tx) error {
		const query = "select exists (select 1 from freshet.revisions where kind = $1 and name = $2 and version = $3)"
		return control.Select(tx, query, revisions[0].Kind, revisions[0].Name, revisions[0].Version).Into(ctx, &installed)
	})
	return installed, err
}
