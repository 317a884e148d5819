// Package push stages the records that senders deliver on their own initiative.
package push

import (
	"context"
	"sync"

	"freshet/internal/cluster"
	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/staging"
)

// Receipt is the answer to a push.
type Receipt struct {
	Request          string
	Records, Invalid int64
	Duplicate        bool // an earlier push with the same key and body was staged, and this one was not
}

// Receiver takes the pushes to one source. Those that arrive while a commit is under way share the next one.
type Receiver struct {
	staging *staging.Staging
	secret  []byte

	definition sync.RWMutex // each push holds it until it is on disk
	source     staging.Source
	layout     *format.Layout
	retired    error

	mutex      sync.Mutex
	queue      []*push
	committing bool
}

// push is a decoded body on its way into staging.
type push struct {
	format.Decoded
	key    string
	digest []byte

	receipt Receipt
	err     error
	done    chan struct{}
}

// NewReceiver makes a source's receiver. The secret keys the digests of bodies, which may hold masked values.
func NewReceiver(log *staging.Staging, source staging.Source, layout *format.Layout, secret []byte) *Receiver {
	return &Receiver{staging: log, source: source, layout: layout, secret: secret}
}

// Push stages a JSON body, and returns once it is on disk. With a key, a repeated push has no second effect.
//
// It takes no context. Its commit is shared with other pushes, and a caller must not be told that a push failed while
// it can still succeed.
func (r *Receiver) Push(body []byte, key string) (Receipt, error) {
	return r.stage(body, key, (*format.Layout).DecodeJSON)
}

// PushFile is Push for a body in any format. The context ends only its decoding.
func (r *Receiver) PushFile(ctx context.Context, body []byte, reading project.Reading, key string) (Receipt, error) {
	return r.stage(body, key, func(l *format.Layout, body []byte) (format.Decoded, error) { return l.DecodeBody(ctx, body, reading) })
}

// PushSOAP is Push for a SOAP message. It also gives the operation, which the answer has to name.
func (r *Receiver) PushSOAP(body []byte, charset, key string) (_ Receipt, operation format.Operation, _ error) {
	receipt, err := r.stage(body, key, func(l *format.Layout, body []byte) (decoded format.Decoded, err error) {
		decoded, operation, err = l.DecodeSOAP(body, charset)
		return decoded, err
	})
	return receipt, operation, err
}

type decoder func(*format.Layout, []byte) (format.Decoded, error)

// stage decodes the body again if another server has changed the source meanwhile.
func (r *Receiver) stage(body []byte, key string, decode decoder) (receipt Receipt, _ error) {
	err := r.staging.Member.Patiently(context.Background(), func() (err error) {
		receipt, err = r.stageOnce(body, key, decode)
		return err
	})
	return receipt, err
}

func (r *Receiver) stageOnce(body []byte, key string, decode decoder) (Receipt, error) {
	r.definition.RLock()
	defer r.definition.RUnlock()
	if r.retired != nil {
		return Receipt{}, r.retired
	}
	decoded, err := decode(r.layout, body)
	if err != nil || (decoded.Records == 0 && key == "") {
		return Receipt{}, err
	}
	p := &push{Decoded: decoded, key: key, done: make(chan struct{})}
	if key != "" {
		p.digest = r.digest(body)
	}
	r.mutex.Lock()
	r.queue = append(r.queue, p)
	if !r.committing {
		r.committing = true
		go r.commitWhileQueued()
	}
	r.mutex.Unlock()
	<-p.done
	return p.receipt, p.err
}

func (r *Receiver) commitWhileQueued() {
	for {
		r.mutex.Lock()
		group := r.queue
		r.queue, r.committing = nil, len(group) > 0
		r.mutex.Unlock()
		if len(group) == 0 {
			return
		}
		ctx, stop := r.staging.Member.During(context.Background())
		err := r.staging.Write(ctx, r.source.Stream, func(w *staging.Writer) error {
			return (&commit{Receiver: r, writer: w}).stage(ctx, group)
		})
		err = cluster.Explain(ctx, err)
		stop()
		for _, p := range group {
			if err != nil {
				p.receipt, p.err = Receipt{}, err
			}
			close(p.done)
		}
	}
}
