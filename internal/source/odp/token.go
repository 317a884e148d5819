package odp

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"freshet/internal/problem"
)

// link is a row of the set DeltaLinksOf….
type link struct {
	DeltaToken, CreatedAt string
	IsInitialLoad         json.RawMessage // a boolean, or ABAP's way to write one
}

func (l link) isInitial() bool {
	flag := strings.Trim(string(l.IsInitialLoad), `"`)
	return strings.EqualFold(flag, "true") || flag == "X"
}

func (l link) created() time.Time {
	text, _ := appendMoment(nil, []byte(l.CreatedAt), true)
	at, _ := time.Parse(time.RFC3339Nano, string(text)) // without one, the token decides
	return at
}

// isAfter goes by the tokens within one second, since they end with a counter.
func (l link) isAfter(other link) bool {
	mine, theirs := l.DeltaToken, other.DeltaToken
	return cmp.Or(l.created().Compare(other.created()), cmp.Compare(len(mine), len(theirs)), cmp.Compare(mine, theirs)) > 0
}

// tokenAt gives the token for what follows a read. The last page often lacks it, and then it is the newest there is.
func (e *extraction) tokenAt(ctx context.Context, end ending, initial bool) (string, error) {
	if end.token != "" {
		return end.token, nil
	}
	if e.links == "" {
		if err := e.describe(ctx); err != nil {
			return "", err
		}
		e.links = cmp.Or(e.described.linksOf(e.next.EntitySet), "DeltaLinksOf"+e.next.EntitySet)
	}
	var newest link
	_, err := e.service.readPages(ctx, e.service.at(e.links, "$format", "json"), "", func(object []byte) error {
		var l link
		if err := json.Unmarshal(object, &l); err != nil {
			return problem.New(problem.Conflict, "%s does not list tokens: %w", e.links, err)
		} else if newest.DeltaToken == "" || l.isAfter(newest) {
			newest = l
		}
		return nil
	})
	switch isKnown := newest.IsInitialLoad != nil; {
	case err != nil:
		return "", err
	case !initial && e.count == 0 && newest.DeltaToken == "":
		return e.was.Token, nil
	case newest.DeltaToken == "" || initial && isKnown && !newest.isInitial():
		return "", problem.New(problem.Conflict, "the service has given no token for this read, on its last page or in %s; "+
			"see in ODQMON that the provider has deltas, and that nothing else reads it as this user", e.links)
	case !initial && newest.isInitial() && newest.DeltaToken != e.was.Token:
		return "", e.StartOver("something else has begun a first load as the same user, so changes would be missed")
	}
	return newest.DeltaToken, nil
}
