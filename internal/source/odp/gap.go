package odp

import (
	"context"
	"errors"

	"freshet/internal/source"
)

// Gap says why a source may not get all the changes after its stored token, and gives nil if it will. It reads no delta.
func Gap(ctx context.Context, stream source.Stream) (*source.Blocked, error) {
	e := &extraction{reader: &reader{Pulled: stream.Sources[0], stream: stream}}
	mark, err := stream.Staging.Mark(ctx, e.Stream)
	if e.was = decodePosition(mark.Position); err != nil || e.was.Token == "" {
		return nil, err
	} else if e.service, err = connect(stream.Project, stream.Connection()); err != nil {
		return nil, err
	}
	defer e.service.close()
	e.next, e.service.waiting, e.count = e.was, func(string) {}, 1 // with a count, a list without tokens is an error
	newest, err := e.tokenAt(ctx, ending{}, false)
	if blocked, ok := errors.AsType[*source.Blocked](err); ok {
		return blocked, nil
	} else if err != nil || newest == e.was.Token {
		return nil, err
	}
	return &source.Blocked{
		Cause:  "there may be a gap in the changes: the delta queue has been read since the stored token " + e.was.Token,
		Remedy: "to read all its rows again, keeping their history: freshet load --full " + e.Name,
	}, nil
}
