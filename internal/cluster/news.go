package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"freshet/internal/lifecycle"
)

// Topic is a kind of news. News only says where to look, so whoever can send any can do no harm, and none has to arrive.
type Topic string

const (
	// TopicData comes with the name of a source or store that has something new.
	TopicData Topic = "data"
	// TopicView is heard when members, duties or the latest plan have changed.
	TopicView Topic = "view"
	// TopicDoubt is heard when another member has died, or has called Doubt.
	TopicDoubt Topic = "doubt"
	// TopicNone is never heard, so whoever follows it only looks from time to time.
	TopicNone Topic = "none"

	topicMembers Topic = "members"
)

// lookEvery is how long news that was lost can hold anything up.
const lookEvery = 2 * time.Second

type news struct {
	mutex     sync.Mutex
	unsent    map[string]bool
	queued    lifecycle.Bell
	listeners map[Topic][]func(name string)
}

func newNews() news {
	return news{unsent: map[string]bool{}, queued: lifecycle.NewBell(), listeners: map[Topic][]func(string){}}
}

// Tell sends news to the other members. It does not block.
//
// That is done after a commit, since all transactions with a NOTIFY wait for each other's fsync.
func (m *Member) Tell(topic Topic, name string) {
	if m.HasCompany() {
		m.tell(topic, name)
	}
}

func (m *Member) tell(topic Topic, name string) {
	m.news.mutex.Lock()
	defer m.news.mutex.Unlock()
	m.news.unsent[m.ID+" "+string(topic)+" "+name] = true
	m.news.queued.Ring()
}

func (m *Member) send() {
	for m.news.queued.Wait(m.life, time.Time{}) {
		ctx, cancel := context.WithTimeout(context.Background(), beatEvery) // so that leaving loses none
		m.flush(ctx)
		cancel()
	}
}

func (m *Member) flush(ctx context.Context) {
	m.news.mutex.Lock()
	unsent := slices.Collect(maps.Keys(m.news.unsent))
	clear(m.news.unsent)
	m.news.mutex.Unlock()
	if len(unsent) > 0 {
		_, _ = m.post.ExecContext(ctx, "select pg_notify('freshet', unnest(cast($1 as text[])))", unsent) // none has to arrive
	}
}

// Listen has a function called with the others' news on a topic. It must not block.
func (m *Member) Listen(topic Topic, hear func(name string)) {
	m.news.mutex.Lock()
	defer m.news.mutex.Unlock()
	m.news.listeners[topic] = append(m.news.listeners[topic], hear)
}

// Hear hands news to this member's listeners.
func (m *Member) Hear(topic Topic, name string) {
	m.news.mutex.Lock()
	listeners := m.news.listeners[topic]
	m.news.mutex.Unlock()
	for _, hear := range listeners {
		hear(name)
	}
}

// Follow has a function called after the others' news on a topic, and from time to time while there are any others.
func (m *Member) Follow(topic Topic, look func(context.Context)) {
	if m.isAlone() {
		return
	}
	bell := lifecycle.NewBell()
	m.Listen(topic, func(string) { bell.Ring() })
	m.running.Go(func() {
		var seen int
		for due := time.Now().Add(lookEvery); bell.Wait(m.life, due); due = time.Now().Add(lookEvery) {
			m.mutex.Lock()
			breaks, inTouch, behind := m.breaks, m.term != nil, m.self.Plan < m.view.plan
			m.mutex.Unlock()
			// During a break, others may have come and gone.
			if inTouch && (time.Now().Before(due) || m.HasCompany() || behind || breaks != seen) {
				seen = breaks
				ctx, stop := m.During(m.life)
				look(ctx)
				stop()
			}
		}
	})
}

func (m *Member) listen(config *pgx.ConnConfig) {
	m.Listen(topicMembers, func(string) { m.beat.Ring() })
	for pause := lifecycle.NewBell(); m.life.Err() == nil; pause.Wait(m.life, time.Now().Add(2*soon)) {
		ctx, stop := m.During(m.life)
		m.receive(ctx, config)
		stop()
	}
}

// receive returns when its connection fails.
func (m *Member) receive(ctx context.Context, config *pgx.ConnConfig) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }() // there is nothing left to lose
	if _, err = conn.Exec(ctx, "listen freshet"); err != nil {
		return
	}
	m.Hear(topicMembers, "") // for what it has missed, and cannot wait for
	m.Hear(questionsFor(m.ID), "")
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if parts := strings.SplitN(notification.Payload, " ", 3); len(parts) == 3 && parts[0] != m.ID {
			m.Hear(Topic(parts[1]), parts[2])
		}
	}
}
