package plan

import (
	"context"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Positions is the part of installing that belongs to whoever keeps the transfers' positions.
type Positions interface {
	// Start puts a transfer at the beginning of its input, with nothing on its error stack.
	Start(ctx context.Context, tx warehouse.Tx, transfer int) error
}

// Install makes staging and the warehouse fit the plan. Each changes in one transaction, and only if it has to.
func (p *Plan) Install(ctx context.Context, log *staging.Staging, engine warehouse.Engine, positions Positions) error {
	newSchemas := where(p.Sources, func(s *Source) bool { return s.Schema.Version > len(p.catalog.schemas[s.Name]) })
	if len(newSchemas) > 0 {
		if err := log.Declare(ctx, mapped(newSchemas, func(s *Source) staging.Source { return s.Source })); err != nil {
			return err
		}
	}
	stores := where(p.Stores, func(s *store.Store) bool { return isNews(p.catalog.store(s.Name), p.storeVersions[s]) })
	transfers := where(p.Transfers, func(t *Transfer) bool { return isNews(p.catalog.transfer(t.ID), t.Version) })
	views := p.viewDefinitions()
	sameView := func(a, b viewDefinition) bool { return a.name == b.name && a.text == b.text }
	_, revisions := p.compare(p.Project)
	if len(stores)+len(transfers)+len(revisions)+len(p.catalog.dropping) == 0 && slices.EqualFunc(views, p.catalog.views, sameView) {
		return nil
	}
	// Emptying comes first, on its own: DuckDB cannot change a table's rows and its form in one transaction. It can be
	// repeated, and is, until the new definitions are stored.
	for _, s := range p.rebuilds {
		if err := engine.Define(ctx, func(tx warehouse.Tx) error { return p.empty(ctx, tx, s, positions) }); err != nil {
			return fmt.Errorf("store %q: %w", s.Name, err)
		}
	}
	return engine.Define(ctx, func(tx warehouse.Tx) error {
		if err := p.catalog.pair(ctx, tx); err != nil {
			return err
		}
		kept, err := p.dropViews(ctx, tx, views)
		if err != nil {
			return err
		}
		if err := p.catalog.dropData(ctx, tx); err != nil {
			return err
		}
		if err := p.saveRevisions(ctx, tx, revisions); err != nil {
			return err
		}
		for _, s := range stores {
			if err := p.installStore(ctx, tx, s); err != nil {
				return fmt.Errorf("store %q: %w", s.Name, err)
			}
		}
		for _, t := range transfers {
			if err := p.installTransfer(ctx, tx, t, positions); err != nil {
				return fmt.Errorf("transfer %q: %w", t.Name, err)
			}
		}
		return createViews(ctx, tx, views, kept)
	})
}

func isNews[T any](earlier *stored[T], version int) bool {
	return earlier == nil || earlier.version != version
}

// Rebuilds lists the stores that Install empties, so that their transfers compute them again under changed rules.
func (p *Plan) Rebuilds() []*store.Store { return p.rebuilds }

func (p *Plan) empty(ctx context.Context, tx warehouse.Tx, s *store.Store, positions Positions) error {
	was := p.catalog.store(s.Name).definition
	was.ID, was.Name = s.ID, s.Name
	// One that is being dropped starts again too, since the drop may not get as far as its commit.
	for _, id := range where(was.Writers, func(id int) bool { return p.catalog.transfer(id).fate == alive || p.catalog.dropsTransfer(id) }) {
		stack := errorstack.Stack{Transfer: id, Schema: p.catalog.transfer(id).definition.Input}
		if _, err := stack.Remove(ctx, tx, "true"); err != nil {
			return err
		}
		if err := positions.Start(ctx, tx, id); err != nil {
			return err
		}
	}
	return was.Clear(ctx, tx, store.Origin{Request: "rebuild", Input: store.FromRebuild, ArrivedAt: control.Now()})
}

func (p *Plan) installStore(ctx context.Context, tx warehouse.Tx, s *store.Store) error {
	var was *store.Store
	if earlier := p.catalog.store(s.Name); earlier != nil {
		was = &earlier.definition
	}
	if err := s.Define(ctx, tx, was); err != nil {
		return err
	}
	return saveDefinition(ctx, tx, "store", s.ID, p.storeVersions[s], s.Name, encode(s))
}

func (p *Plan) installTransfer(ctx context.Context, tx warehouse.Tx, t *Transfer, positions Positions) error {
	earlier := p.catalog.transfer(t.ID)
	if earlier == nil {
		if err := positions.Start(ctx, tx, t.ID); err != nil {
			return err
		}
	}
	if earlier == nil || earlier.definition.Input.Version != t.From.Schema.Version {
		if err := t.Stack().Create(ctx, tx); err != nil {
			return err
		}
	}
	if earlier != nil && earlier.definition.Input.Version != t.From.Schema.Version {
		was := errorstack.Stack{Transfer: t.ID, Schema: earlier.definition.Input}
		if err := t.Stack().Reconvert(ctx, tx, was, t.From.Layout, "true", nil); err != nil {
			return err
		}
		if err := was.Drop(ctx, tx); err != nil {
			return err
		}
	}
	return saveDefinition(ctx, tx, "transfer", t.ID, t.Version, t.Name, encode(p.definition(t)))
}

func saveDefinition(ctx context.Context, tx warehouse.Tx, kind string, id, version int, name, definition string) error {
	_, err := tx.Exec(ctx, "insert into freshet.definitions values ($1, $2, $3, $4, $5, $6)",
		kind, id, version, name, definition, control.Now().UnixMicro())
	return err
}
