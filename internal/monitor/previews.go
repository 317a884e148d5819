package monitor

import (
	"fmt"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
)

// repairing is an action that is first done and rolled back, so that the question can show what comes of it.
func repairing(label, collection, verb string) action {
	call := func(v *visit, name string, dryRun bool) (api.Repaired, error) {
		return post[api.Repaired](v, path("v1", collection, name, verb), api.Preview{DryRun: dryRun})
	}
	ask := func(v *visit, name string) (question, error) {
		preview, err := call(v, name, true)
		q := question{
			Title: label + " " + name + "?", Confirm: label, Grave: true, Facts: factsOf(preview),
			Text: "This is a preview, and nothing has changed yet. History is kept, and what lies downstream follows by itself.",
		}
		for _, change := range preview.Stores {
			q.Stores = append(q.Stores, storePreview{change, stageOf(change.Changes)})
		}
		return q, err
	}
	do := func(v *visit, name string) (notice, error) {
		repaired, err := call(v, name, false)
		var inserted, updated, deleted int64
		for _, change := range repaired.Stores {
			inserted, updated, deleted = inserted+change.Inserted, updated+change.Updated, deleted+change.Deleted
		}
		const done = "The %s of %s is done: %s inserted, %s updated, %s deleted."
		return notice{Text: fmt.Sprintf(done, verb, name, count(inserted, "row"), number(updated), number(deleted)), Tone: good}, err
	}
	return action{label + "…", auth.Operate, ask, do}
}

func factsOf(r api.Repaired) (facts []string) {
	if len(r.Undone) > 0 {
		facts = append(facts, "Undoes "+strings.Join(r.Undone, ", ")+", with "+count(r.Records, "record")+".")
	}
	for i, records := range []int64{r.Unstacked, r.DueAgain, r.Stacked} {
		if records > 0 {
			facts = append(facts, count(records, "record")+[]string{" would leave error stacks.", " would be delivered again.", " would go on error stacks."}[i])
		}
	}
	if len(r.Stores) == 0 {
		facts = append(facts, "No row of any store would change.")
	}
	return facts
}

func (v *visit) askApply(string) (question, error) {
	preview, err := post[api.Applied](v, "/v1/apply", api.Manner{DryRun: true})
	if len(preview.Changes) == 0 {
		return question{Title: "Nothing to apply", Text: "The server runs the project as it is on disk."}, err
	}
	return question{
		Title: "Apply the edited project?", Confirm: "Apply " + count(int64(len(preview.Changes)), "change"), Changes: preview.Changes,
		Text: "Flows that the changes do not touch run on.",
	}, err
}

func (v *visit) apply(string) (notice, error) {
	applied, err := post[api.Applied](v, "/v1/apply", api.Manner{})
	return notice{Text: "Applied " + count(int64(len(applied.Changes)), "change") + ".", Tone: good}, err
}
