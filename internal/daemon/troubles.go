package daemon

import (
	"context"
	"fmt"
	"strings"
	"time"

	"freshet/internal/alert"
	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
)

// ByChain starts the name under which a chain does things.
const ByChain = "chain "

const lookThere = "see freshet status"

// Troubles finds what is worth an alert in a status. Its texts leave out causes, which may quote users' values.
func (d *Daemon) Troubles(ctx context.Context, status Status) (troubles []alert.Trouble, _ error) {
	if status.unheard {
		return nil, alert.ErrUnknown
	}
	for _, source := range status.Sources {
		if source.Problem != nil {
			troubles = append(troubles, alert.Trouble{
				Kind: alert.Red, Subject: "source/" + source.Name, Text: "Source " + source.Name + " is held up", Remedy: lookThere,
				OnlyGoesOn: source.Problem.State == Failing && source.Pulling != nil && time.Since(source.Pulling.failingSince) < d.plan.Project.Alerts.Lag,
			})
		}
		if source.Pulling != nil {
			troubles = append(troubles, d.pullingTroubles(source)...)
		}
	}
	for _, s := range status.Transfers {
		t, err := d.plan.Transfer(s.Name)
		if err != nil {
			return nil, err
		}
		add := func(trouble alert.Trouble) {
			trouble.Subject, trouble.Text = "transfer/"+t.Name, "Transfer "+t.Name+" "+trouble.Text
			troubles = append(troubles, trouble)
		}
		// After a restart a transfer has to run out of attempts again, and its alert does not end meanwhile.
		if s.State == Red || s.State == Failing {
			add(alert.Trouble{Kind: alert.Red, Text: "is red, and has stopped", Remedy: s.Problem.Remedy, OnlyGoesOn: s.State == Failing})
		}
		if lag, quiet := d.lagThatCounts(t, s); lag > d.plan.Project.Alerts.Lag || quiet {
			add(alert.Trouble{Kind: alert.Lag, Text: "is " + lag.Round(time.Second).String() + " behind", Remedy: lookThere, OnlyGoesOn: quiet})
		}
		if s.Failed+s.Held == 0 {
			continue
		}
		left, err := d.isLeftOnStack(ctx, t)
		if err != nil {
			return nil, err
		}
		add(alert.Trouble{
			Kind: alert.Stacked, Text: fmt.Sprintf("has %d failed and %d held records on its error stack", s.Failed, s.Held),
			Remedy: "see freshet errors list " + t.Name, OnlyGoesOn: !left,
		})
	}
	return troubles, nil
}

// lagThatCounts leaves out the time for which a chain has had the source stopped. Meanwhile, no lag alert starts or ends.
func (d *Daemon) lagThatCounts(t *plan.Transfer, s TransferStatus) (lag time.Duration, quiet bool) {
	lag = time.Duration(s.Lag * float64(time.Second))
	switched := d.roster.roll().running(t.From.Name)
	if t.From.Source == nil || !strings.HasPrefix(switched.By, ByChain) || lag <= d.plan.Project.Alerts.Lag {
		return lag, false
	}
	return lag, !switched.On || time.Since(switched.At) <= d.plan.Project.Alerts.Lag
}

// isLeftOnStack gives a record that only lacks a looked-up row as long as the lag to get through by itself.
func (d *Daemon) isLeftOnStack(ctx context.Context, t *plan.Transfer) (left bool, _ error) {
	const query = "select true from %s where _state = 'failed' and (_step <> '%s' or _stacked_at < %d) limit 1"
	since := time.Now().Add(-d.plan.Project.Alerts.Lag).UnixMicro()
	err := d.transfers.Engine.Read(ctx, func(from control.Reader) error {
		_, err := control.Select(from, fmt.Sprintf(query, t.Stack().Table(), errorstack.AtLookup, since)).Find(ctx, &left)
		return err
	})
	return left, err
}
