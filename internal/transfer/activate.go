package transfer

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
)

// records puts the members' accepted rows into the form that a store activates.
func (s *step) records(ctx context.Context) (store.Records, error) {
	records := store.Records{Writes: s.writes(), Origins: s.origins(), AtOnce: s.members[0].atOnce()}
	var parts []string
	ordered := true // each row has a record number of its own
	for i, m := range s.members {
		view := m.view()
		if m.halted || m.survey.passing+m.survey.removes == 0 && !view.Departures() {
			continue
		}
		view.Index, view.Columns = i, m.columns(records.Writes)
		parts = append(parts, statements.Render("rows", view))
		ordered = len(parts) == 1 && m.SQL == nil && !m.moves()
		records.Removes = records.Removes || m.survey.removes > 0 || view.Departures()
		records.Befores = records.Befores || m.survey.befores > 0
		records.FansOut = records.FansOut || m.SQL != nil
	}
	if len(parts) == 0 {
		return records, nil
	}
	rows := strings.Join(parts, "\nunion all\n")
	// Within one record, what takes a row away comes first: the old key, and a departure from one transfer to another.
	order := "row_number() over (order by _number, _part > 0, _member, _part)"
	if ordered {
		order = "_number"
	} else if s.turns != "" {
		rows = "select r.*, t._turn from (" + rows + ") r join " + s.turns + " t on t._member = r._member and t._number = r._number"
		order = strings.Replace(order, "by ", "by _turn, ", 1)
	}
	records.Relation = "(select " + order + " as _order, * from (" + rows + ") r)"
	if m := s.members[0]; ordered && m.verdictTable == "" && !m.view().Departures() && len(s.members) == 1 {
		records.Count = m.survey.passing
		return records, nil // cheap enough to be read several times as it is
	}
	count, err := s.tx.Compute(ctx, "_records", "select * from "+records.Relation+" r")
	records.Relation, records.Count = "_records", count
	return records, err
}

// atOnce is the most records for a slice. A batch of the usual size is one, even if its values are as small as they come.
func (m *member) atOnce() int64 {
	const leastPerField, batchesPerSlice = 4, 3
	perRecord := max(int64(leastPerField*len(m.Target().Fields)), m.batch.size/max(m.batch.records, 1)/batchesPerSlice)
	return max(m.batchSize/perRecord, 1)
}

func (s *step) origins() []store.Origin {
	origins := make([]store.Origin, len(s.members))
	for i, m := range s.members {
		origins[i] = s.origin
		origins[i].Transfer, origins[i].Request, origins[i].RulesVersion = m.ID, m.request.ID, m.Version
		origins[i].Variables, origins[i].Alone = m.variables.String(), m.alone
		if m.halted { // its records are applied by a retry, which settles and deletes nothing
			origins[i].Extent = store.Delta
		}
	}
	return origins
}

// writes lists the fields outside the key that any member writes.
func (s *step) writes() (writes []store.Write) {
	for _, field := range s.store().Values() {
		write := store.Write{Field: field}
		for _, m := range s.members {
			rule := m.Rule(field)
			if rule != nil {
				write.Aggregation = rule.Aggregation
			}
			write.Optional = write.Optional || rule == nil || m.batch.absent && rule.Copies != nil
		}
		// To a sum, a minimum or a maximum, a value that is left out is the same as NULL.
		if write.Optional = write.Optional && write.Aggregation == project.Overwrite; write.Aggregation != "" {
			writes = append(writes, write)
		}
	}
	return writes
}

// columns gives the member's value for each column of the step's records.
func (m *member) columns(writes []store.Write) []column {
	value := func(field record.Field) column {
		switch rule := m.Rule(field); {
		case rule == nil:
			return column{field.Column(), m.tx.Dialect().Null(field.Type)}
		case m.batch.absent && rule.Copies != nil && rule.Aggregation == project.Sum:
			const unlessBorrowed = "case when coalesce(strpos(e._absent, '%s'), 0) = 0 then e.%s end"
			return column{field.Column(), fmt.Sprintf(unlessBorrowed, borrowedMark(*rule.Copies), field.Column())}
		case rule.Field.Type != field.Type: // the field has been widened since this version of the rules
			return column{field.Column(), m.tx.Dialect().Cast("e."+field.Column(), field.Type)}
		default:
			return column{field.Column(), "e." + field.Column()}
		}
	}
	var columns []column
	for _, field := range m.Target().RowKey() {
		columns = append(columns, value(field))
	}
	for _, write := range writes {
		if columns = append(columns, value(write.Field)); !write.Optional {
			continue
		}
		rule := m.Rule(write.Field)
		has := fmt.Sprint(rule != nil)
		if rule != nil && rule.Copies != nil {
			has = "not " + lacks("e._absent", *rule.Copies)
		}
		columns = append(columns, column{fmt.Sprint("has", write.ID), has})
	}
	return columns
}
