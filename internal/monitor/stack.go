package monitor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

func stackPath(transfer string, more ...string) string {
	return path(append([]string{"v1", "transfers", transfer, "errors"}, more...)...)
}

// choice reads the stacked records that a form or a link chooses.
func (v *visit) choice() (api.Choice, error) {
	choice := api.Choice{
		State: v.param("state"), Cause: v.param("cause"), Reason: v.param("reason"), Where: strings.TrimSpace(v.param("where")),
		UpTo: v.number("up_to"), All: v.param("all") != "",
	}
	for written := range strings.FieldsFuncSeq(strings.Join(append(v.r.Form["id"], v.param("ids")), ","), func(r rune) bool { return r == ',' }) {
		id, err := strconv.ParseInt(written, 10, 64)
		if err != nil {
			return choice, problem.New(problem.Invalid, "%q is not the id of a record", written)
		}
		choice.IDs = append(choice.IDs, id)
	}
	return choice, v.refuseForeignSQL()
}

// pairsOf gives a choice as parameters, both of the API and of the pages.
func pairsOf(c api.Choice) []string {
	var ids []string
	for _, id := range c.IDs {
		ids = append(ids, fmt.Sprint(id))
	}
	return []string{"state", c.State, "cause", c.Cause, "reason", c.Reason, "where", c.Where, "ids", strings.Join(ids, ",")}
}

// group is the failed records with one cause, or the held ones.
type group struct {
	tab
	Held    bool
	Percent float64
}

func (v *visit) groupsOf(o *object) (groups []group, _ error) {
	causes, err := get[[]errorstack.Cause](v, stackPath(o.Name, "causes"))
	add := func(label string, records int64, parameter, value string) {
		own := tab{Label: label, Badge: records, Href: link(o.Href()+"/errors", parameter, value), Current: v.param(parameter) == value}
		groups = append(groups, group{own, parameter == "state", 100 * float64(records) / float64(max(o.Stacked(), records))})
	}
	for _, c := range causes {
		add(c.Cause, c.Entries, "cause", c.Cause)
	}
	if o.Transfer != nil && o.Transfer.Held > 0 {
		add(errorstack.HeldReason, o.Transfer.Held, "state", string(errorstack.Held))
	}
	return groups, err
}

type stackSummary struct {
	*object
	Groups []group
}

func (v *visit) errorStacks() error {
	p, err := v.look()
	if err != nil {
		return err
	}
	stacked := where(p.all(transferKind), func(o *object) bool { return o.Stacked() > 0 })
	slices.SortStableFunc(stacked, func(a, b *object) int { return cmp.Compare(b.Stacked(), a.Stacked()) })
	var data struct {
		Stacks []stackSummary
		Pager  pager
	}
	stacked, data.Pager = pageOf(v, stacked, 10)
	for _, o := range stacked {
		summary := stackSummary{object: o}
		if v.grant.Has(auth.Operate) {
			if summary.Groups, err = v.groupsOf(o); err != nil {
				return err
			}
		}
		data.Stacks = append(data.Stacks, summary)
	}
	return v.show(page{"Errors", "/errors", p.Stacked < cheapStack}, "stacks", data)
}

// cheapStack is the size up to which the causes can be counted again every few seconds.
const cheapStack = 10_000

type stackPage struct {
	heading
	Groups  []group
	Choice  api.Choice
	Chosen  errorstack.Extent
	Bulk    []button // for all the chosen records
	Entries []api.Entry
	Grid    grid
	Pager   pager
	Log     []errorstack.Action
	Refusal string
}

func (v *visit) errorStack() error {
	o, err := v.lookAt(transferKind)
	if err != nil {
		return err
	}
	data := stackPage{heading: v.headingOf(o)}
	data.Troubles.Shown = where(data.Troubles.Shown, func(t trouble) bool { return t.State != "errors" }) // the page itself says that
	for i, t := range data.Troubles.Shown {
		data.Troubles.Shown[i].Buttons = where(t.Buttons, func(b button) bool { return b.Href != v.r.URL.EscapedPath() })
	}
	if data.Groups, err = v.groupsOf(o); err != nil {
		return err
	}
	if data.Log, err = get[[]errorstack.Action](v, stackPath(o.Name, "log")); err != nil {
		return err
	}
	data.Log = data.Log[:min(len(data.Log), 20)]
	if data.Choice, err = v.choice(); err == nil {
		err = v.listEntries(o, &data)
	}
	data.Refusal = textOf(err)
	for _, bulk := range [][2]string{{"retry", "Retry all"}, {"edit-all", "Edit all…"}, {"discard", "Discard all…"}} {
		data.Bulk = append(data.Bulk, buttonFor(bulk[0], o.Name, append(pairsOf(data.Choice), "all", "1")...).As(bulk[1]))
	}
	return v.show(page{o.Name + ": error stack", "/errors", false}, "stack", data)
}

func (v *visit) listEntries(o *object, data *stackPage) error {
	fields, err := v.inputFields(o)
	if err != nil {
		return err
	}
	if data.Chosen, err = get[errorstack.Extent](v, link(stackPath(o.Name, "count"), pairsOf(data.Choice)...)); err != nil {
		return err
	}
	paging := append(pairsOf(data.Choice), "after", fmt.Sprint(v.number("after")), "limit", fmt.Sprint(rowsOnPage+1))
	if data.Entries, err = get[[]api.Entry](v, link(stackPath(o.Name), paging...)); err != nil {
		return err
	}
	data.Entries, data.Pager = pageAfter(v, data.Entries, rowsOnPage, func(e api.Entry) int64 { return e.ID })
	data.Grid = gridOfRecords(fields, data.Entries, func(e api.Entry) json.RawMessage { return e.Record })
	for r, entry := range data.Entries {
		if i := data.Grid.index(entry.Field); i >= 0 {
			data.Grid.Rows[r][i].Marked = true
		}
	}
	return nil
}

// inputFields gives those that a transfer's records have.
func (v *visit) inputFields(t *object) ([]plan.Field, error) {
	if len(t.In) == 0 {
		return nil, nil
	}
	details, err := v.describe(t.In[0])
	return details.Fields, err
}

type editorField struct {
	column
	cell
}

// Lines is how high the field's input has to be.
func (f editorField) Lines() int { return min(strings.Count(f.Value, "\n")+1, 6) }

// editor is the form that opens under a record.
func (v *visit) editor() error {
	o, err := v.lookAt(transferKind)
	if err != nil {
		return err
	}
	fields, err := v.inputFields(o)
	if err != nil {
		return err
	}
	entries, err := get[[]api.Entry](v, link(stackPath(o.Name), "ids", v.r.PathValue("id")))
	if err != nil {
		return err
	} else if len(entries) == 0 {
		return problem.New(problem.NotFound, "record %s has left the error stack", v.r.PathValue("id"))
	}
	data := struct {
		api.Entry
		Transfer string
		Fields   []editorField
		Focus    int // the field to blame, or the first
	}{Entry: entries[0], Transfer: o.Name}
	g := gridOfRecords(fields, entries, func(e api.Entry) json.RawMessage { return e.Record })
	for i, c := range g.Columns {
		if g.Rows[0][i].Marked = c.Name == data.Field; i < len(fields) || c.Name == "_mode" {
			data.Fields = append(data.Fields, editorField{c, g.Rows[0][i]})
		}
	}
	data.Focus = max(slices.IndexFunc(data.Fields, func(f editorField) bool { return f.Marked }), 0)
	return v.fragment("editor", data)
}
