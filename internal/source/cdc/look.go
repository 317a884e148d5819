package cdc

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/project"
	"freshet/internal/source"
)

// lookEvery is how long a change of definition can go unnoticed in a table that nobody writes.
const lookEvery = 5 * time.Second

// look compares the catalog with what the sources were bound to, and with the standings of their tables.
func (s *session) look(ctx context.Context) (err error) {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.looked, err = takeSnapshot(asking, s.catalog); err != nil {
		return err
	}
	s.unseen = slices.DeleteFunc(s.unseen, s.looked.sees)
	known, err := s.Staging.Tables(ctx) // the reader outlasts changes to tables that it does not read
	if err != nil {
		return err
	}
	for _, t := range s.tables {
		known[t.Spec.Pull.TableID()] = t.Spec.Pull.Found
	}
	entries, err := readCatalog(asking, s.catalog, s.Project, s.Connection(), known, s.names.publications())
	if err != nil {
		return err
	}
	changed := map[string]bool{}
	for id, e := range entries {
		if !describe(s.Connection(), e, known[id]).Equal(known[id].Latest()) {
			changed[id] = true
		}
	}
	s.publications = s.publicationsFor(entries)
	if err := s.unpublishOthers(asking); err != nil {
		return err
	}
	// A new reader would have to begin the copies again, so the project follows only after them.
	if s.outdated, s.lookedAt = len(changed) > 0, time.Now(); s.outdated && !s.isCopying() {
		return source.ErrOutdated
	}
	for _, t := range s.tables {
		id := t.Spec.Pull.TableID()
		if err := s.judge(ctx, t, entries[id].shape, changed[id]); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) judge(ctx context.Context, t *table, now *shape, changed bool) error {
	if t.shape = now; changed || t.Spec.Pull.Found.Refused != nil {
		t.shape = nil
		return s.fallOut(ctx, t, "its definition has changed")
	}
	if leak := s.leak(t, now); leak != "" && !t.asked {
		err := s.fallOut(ctx, t, leak)
		t.unsaved = t.unsaved || !t.standing.Held || t.standing.Why != leak
		t.standing.Held, t.standing.Leaks, t.standing.Why = true, true, leak
		return err
	}
	expected := t.expected()
	if !expected.isInStep() || reflect.DeepEqual(expected.Shape, now) && reflect.DeepEqual(expected.Takes, t.takes) {
		return nil
	} else if why := expected.divergence(now, t.takes); why != "" {
		return s.fallOut(ctx, t, why)
	}
	*expected, t.unsaved = expected.following(now, t.takes), t.unsaved || t.copying == nil
	return nil
}

// publicationsFor gives the one that each table belongs in, if any source is reading it.
func (s *session) publicationsFor(entries map[string]entry) map[uint32]string {
	publications := map[uint32]string{}
	for _, t := range s.tables {
		switch now := entries[t.Spec.Pull.TableID()].shape; {
		case now == nil || t.Spec.Pull.Found.Refused != nil:
		case t.takesUpdates() && now.onlyInserts() == "":
			publications[now.OID] = s.names.changes
		case publications[now.OID] == "":
			publications[now.OID] = s.names.inserts
		}
	}
	return publications
}

// unpublishOthers takes the tables out of the publications that do not belong there. One that has lost its key cannot be
// updated until then.
func (s *session) unpublishOthers(ctx context.Context) error {
	type member struct {
		Publication string
		OID         uint32
		Quoted      string
	}
	rows, _ := s.catalog.Query(ctx, statements.Render("members", nil), s.names.publications()) // the rows have the error
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])
	for _, m := range members {
		if err == nil && s.publications[m.OID] != m.Publication {
			const drop = "set local lock_timeout = '100ms'; alter publication %s drop table only %s"
			err = s.catalog.PgConn().Exec(ctx, fmt.Sprintf(drop, m.Publication, m.Quoted)).Close()
			if _, refused := errors.AsType[*pgconn.PgError](err); refused {
				err = nil // the next look tries again
			}
		}
	}
	return err
}

// isAsBound reports whether a table has the shape that a source was bound to.
func isAsBound(c *project.Connection, now *shape, found project.Table) bool {
	return now != nil && describe(c, entry{relation: relation{OID: now.OID, Schema: now.Schema, Name: now.Name}, shape: now}, found).Equal(found)
}
