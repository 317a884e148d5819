package conformance

import "freshet/test/model"

func (w *world) checkInvariants() {
	w.Helper()
	deliversOnce := func(name string) bool {
		t, err := w.app.Transfers().Plan.Transfer(name)
		w.must(err)
		pruned, err := w.app.Transfers().Staging.Pruned(w.ctx, t.From.Name)
		w.must(err)
		return !t.Spec.Full && pruned == 0
	}
	if err := (model.Observer{Client: w.app.Client()}).Audit(w.ctx, deliversOnce); err != nil {
		w.Error(err)
	}
}
