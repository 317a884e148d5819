package database

import (
	"context"
	"sync"
	"time"

	"freshet/internal/project"
)

// MostConnections is how many a Pools has to one database, however many tables are read.
const MostConnections = 4

// Pools shares connections among those who read the same database. The zero value is ready for use.
type Pools struct {
	mutex sync.Mutex
	all   map[address]*Pool
}

type address struct{ url, dir string }

// Pool is the connections to one database. It keeps idle ones only while someone holds it.
type Pool struct {
	address
	turns chan struct{}

	mutex    sync.Mutex
	holders  int
	idle     []*Conn
	silence  error // of a database that has not answered, which is not waited for again at once
	silentAt time.Time
}

// Of gives the pool of one of a project's connections.
func (p *Pools) Of(spec *project.Project, c *project.Connection) *Pool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at := address{c.URL, spec.Dir}
	if p.all == nil {
		p.all = map[address]*Pool{}
	}
	if p.all[at] == nil {
		p.all[at] = &Pool{address: at, turns: make(chan struct{}, MostConnections)}
	}
	return p.all[at]
}

// Hold keeps connections open between their uses, until release.
func (p *Pool) Hold() (release func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.holders++
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if p.holders--; p.holders == 0 {
			for _, c := range p.idle {
				c.Close()
			}
			p.idle = nil
		}
	}
}

// Use waits for a turn, and lends a connection to work.
func (p *Pool) Use(ctx context.Context, work func(*Conn) error) error {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := p.take(ctx)
	if err != nil {
		return err
	}
	err = work(c)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// A file that has been replaced is seen only by a new connection.
	if err == nil && p.holders > 0 && time.Since(c.openedAt) < project.DefaultDaemon.Recycle && c.dialect != &sqliteDialect {
		p.idle = append(p.idle, c)
	} else {
		c.Close()
	}
	return err
}

func (p *Pool) take(ctx context.Context) (*Conn, error) {
	const moment = 2 * time.Second
	p.mutex.Lock()
	var c *Conn
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	silence, silentAt := p.silence, p.silentAt
	p.mutex.Unlock()
	if c != nil {
		limited, cancel := context.WithTimeout(ctx, connectPatience)
		defer cancel()
		if c.session.ping(limited) == nil {
			return c, nil
		}
		c.Close()
	} else if time.Since(silentAt) < moment {
		return nil, silence
	}
	began := time.Now()
	c, err := Connect(ctx, p.url, p.dir)
	if err != nil && ctx.Err() == nil && time.Since(began) > moment {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.silence, p.silentAt = err, time.Now()
	}
	return c, err
}
