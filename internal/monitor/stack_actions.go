package monitor

import (
	"fmt"

	"freshet/internal/api"
	"freshet/internal/errorstack"
	"freshet/internal/problem"
)

// chosenRecords is choice for an action, where choosing nothing must never mean everything.
func (v *visit) chosenRecords() (api.Choice, error) {
	choice, err := v.choice()
	if err == nil && len(choice.IDs) == 0 && !choice.All {
		err = problem.New(problem.Invalid, "no record is selected")
	}
	return choice, err
}

func (v *visit) retry(transfer string) (notice, error) {
	choice, err := v.chosenRecords()
	if err != nil {
		return notice{}, err
	}
	retried, err := post[api.Retried](v, stackPath(transfer, "retry"), choice)
	if retried.Request == "" {
		return notice{Text: "There was nothing to retry."}, err
	}
	return noticeOf("Retried", retried.Request, retried.Status, retried.Counts), err
}

// measure counts the chosen records, and has the question's answer hold for those alone.
func (v *visit) measure(transfer string) (records string, _ error) {
	choice, err := v.chosenRecords()
	if err != nil {
		return "", err
	}
	extent, err := get[errorstack.Extent](v, link(stackPath(transfer, "count"), pairsOf(choice)...))
	if err == nil && extent.Records == 0 {
		err = problem.New(problem.NotFound, "none of these records is on the error stack any more")
	}
	v.r.Form.Set("up_to", fmt.Sprint(extent.Last))
	return count(extent.Records, "record"), err
}

func (v *visit) askDiscard(transfer string) (question, error) {
	records, err := v.measure(transfer)
	return question{
		Title: "Discard " + records + "?", Confirm: "Discard " + records, Grave: true,
		Text: "What is discarded never reaches the store. Records that are held behind it are applied at once.",
	}, err
}

func (v *visit) discard(transfer string) (notice, error) {
	choice, err := v.chosenRecords()
	if err != nil {
		return notice{}, err
	}
	mended, err := post[api.Mended](v, stackPath(transfer, "discard"), choice)
	return notice{Text: "Discarded " + count(mended.Records, "record") + ".", Tone: good}, err
}

func (v *visit) askEdit(transfer string) (q question, _ error) {
	records, err := v.measure(transfer)
	if err != nil {
		return q, err
	}
	t, err := v.lookFor(transferKind, transfer)
	if err == nil {
		q.Fields, err = v.inputFields(t)
	}
	q.Title, q.Confirm, q.Text = "Edit "+records, "Change "+records, "Each gets the same value, and stays on the stack until it is retried."
	return q, err
}

// edit takes the fields that were touched in a record's form, or the one of the question.
func (v *visit) edit(transfer string) (notice, error) {
	choice, err := v.chosenRecords()
	set, done := v.prefixed("set."), notice{Text: "Nothing was changed."}
	if v.param("field") != "" {
		set[v.param("field")] = v.param("value")
	}
	if err == nil && len(set) > 0 {
		var mended api.Mended
		mended, err = post[api.Mended](v, stackPath(transfer, "edit"), api.Edit{Choice: choice, Set: set})
		done = notice{Text: "Changed " + count(mended.Records, "record") + ". A retry applies that.", Tone: good}
	}
	if err == nil && v.param("then") == "retry" {
		return v.retry(transfer)
	}
	return done, err
}
