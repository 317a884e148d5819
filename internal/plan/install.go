package plan

import (
	"context"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Positions is the part of installing that belongs to whoever keeps the transfers' positions.
type Positions interface {
	// Define makes what a new version of a transfer needs. The first version starts at the beginning of its input.
	Define(ctx context.Context, tx warehouse.Tx, t *Transfer) error
}

// Install makes staging and the warehouse fit the plan. Each changes in one transaction, and only if it has to.
func (p *Plan) Install(ctx context.Context, log *staging.Staging, engine warehouse.Engine, positions Positions) error {
	if newSchemas := p.newSchemas(); len(newSchemas) > 0 {
		if err := log.Declare(ctx, mapped(newSchemas, func(s *Source) staging.Source { return s.Source })); err != nil {
			return err
		}
	}
	if p.fitsWarehouse() {
		return nil
	}
	stores, transfers, views := p.newStores(), p.newTransfers(), p.viewDefinitions()
	_, revisions := p.compare(p.Project)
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
		for s, why := range p.outdated {
			if err := s.Outdate(ctx, tx, why); err != nil {
				return err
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

// IsCurrent reports whether the data fitted the plan when that was bound, so that Install has nothing to do.
func (p *Plan) IsCurrent() bool { return len(p.newSchemas()) == 0 && p.fitsWarehouse() }

func (p *Plan) fitsWarehouse() bool {
	sameView := func(a, b viewDefinition) bool { return a.name == b.name && a.text == b.text }
	_, revisions := p.compare(p.Project)
	return len(p.newStores())+len(p.newTransfers())+len(revisions)+len(p.catalog.dropping) == 0 &&
		slices.EqualFunc(p.viewDefinitions(), p.catalog.views, sameView)
}

func (p *Plan) newSchemas() []*Source {
	return where(p.Sources, func(s *Source) bool { return s.Schema.Version > len(p.catalog.schemas[s.Name]) })
}

func (p *Plan) newStores() []*store.Store {
	return where(p.Stores, func(s *store.Store) bool { return isNews(p.catalog.store(s.Name), p.storeVersions[s]) })
}

func (p *Plan) newTransfers() []*Transfer {
	return where(p.Transfers, func(t *Transfer) bool { return isNews(p.catalog.transfer(t.ID), t.Version) })
}

func isNews[T any](earlier *stored[T], version int) bool {
	return earlier == nil || earlier.version != version
}

// Rebuilds lists the stores whose sums would go wrong under changed rules, and which are therefore rebuilt at once.
func (p *Plan) Rebuilds() []*store.Store {
	return where(p.Stores, func(s *store.Store) bool { return p.outdated[s] == store.OldSums })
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
	var was *record.Schema
	if earlier := p.catalog.transfer(t.ID); earlier != nil {
		was = &earlier.definition.Input
	}
	if err := t.Stack().Define(ctx, tx, was, t.From.Layout); err != nil {
		return err
	}
	if err := positions.Define(ctx, tx, t); err != nil {
		return err
	}
	return saveDefinition(ctx, tx, "transfer", t.ID, t.Version, t.Name, encode(p.definition(t)))
}

func saveDefinition(ctx context.Context, tx warehouse.Tx, kind string, id, version int, name, definition string) error {
	_, err := tx.Exec(ctx, "insert into freshet.definitions values ($1, $2, $3, $4, $5, $6)",
		kind, id, version, name, definition, control.Now().UnixMicro())
	return err
}
