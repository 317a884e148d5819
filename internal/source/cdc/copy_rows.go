package cdc

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"freshet/internal/format"
	"freshet/internal/sqltext"
)

// pagesAtOnce is how much of a table one query reads.
const pagesAtOnce = 2048

// readRows reads the table in ranges of pages, with the help of the connections that are free meanwhile.
func (c *copier) readRows(ctx context.Context, conn *pgx.Conn) ([]*backlog, error) {
	var pages, expected int64
	var exported string
	if err := conn.QueryRow(ctx, statements.Render("extent", nil), []uint32{c.shape.OID}).Scan(&pages, &expected); err != nil {
		return nil, err
	}
	c.copying.progress.expected.Store(expected)
	queries := c.queries(pages)
	rows := make([]*backlog, min(len(queries), poolSize))
	for i := range rows {
		rows[i] = &backlog{source: &c.table.Pulled, log: c.session.Staging}
	}
	if len(rows) > 1 {
		if err := conn.QueryRow(ctx, "select pg_export_snapshot()").Scan(&exported); err != nil {
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	needed, enough := context.WithCancel(ctx)
	for _, into := range rows[1:] {
		group.Go(func() (failure error) {
			// One that cannot join in is not missed. If it waited for the lock, that could be behind someone who waits for the copy.
			_ = c.session.pool.with(needed, func(helper *pgx.Conn) error {
				const join = "begin isolation level repeatable read read only; set transaction snapshot %s; lock table %s in access share mode nowait"
				if err := helper.PgConn().Exec(ctx, fmt.Sprintf(join, sqltext.String(exported), c.shape.rows())).Close(); err != nil {
					return err
				} else if failure = c.readRanges(ctx, helper, queries, into); failure != nil {
					return failure
				}
				_, err := helper.Exec(ctx, "commit")
				return err
			})
			return failure
		})
	}
	group.Go(func() error {
		defer enough()
		return c.readRanges(ctx, conn, queries, rows[0])
	})
	return rows, group.Wait()
}

// queries gives a closed channel with one for each range.
func (c *copier) queries(pages int64) chan string {
	const firstToScanRanges = 14
	all := selectAll(c.table.Spec, c.shape)
	queries := make(chan string, pages/pagesAtOnce+1)
	defer close(queries)
	if pages <= pagesAtOnce || c.shape.Server < firstToScanRanges {
		queries <- all
		return queries
	}
	for first := int64(0); first < pages; first += pagesAtOnce {
		queries <- fmt.Sprintf("%s where ctid >= '(%d,0)' and ctid < '(%d,0)'", all, first, min(first+pagesAtOnce, pages))
	}
	return queries
}

func (c *copier) readRanges(ctx context.Context, conn *pgx.Conn, queries <-chan string, into *backlog) error {
	const step = 1024 // of the progress
	var count int64
	defer func() { c.copying.progress.rows.Add(count % step) }()
	for query := range queries {
		err := scan(ctx, conn, c.table.Spec, query, func(row *format.Row) error {
			if count++; count%step == 0 {
				c.copying.progress.rows.Add(step)
			}
			return into.add(ctx, row)
		})
		if err != nil {
			return err
		}
	}
	if into.size() > packageSize/32 || into.draft != nil { // hundreds of tables may be waiting to be staged
		return into.spill(ctx)
	}
	return nil
}
