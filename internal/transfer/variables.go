package transfer

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// Values are those of a request's variables, by name, in their standard form. A nil one is NULL.
type Values map[string]*string

func (v Values) String() string {
	if len(v) == 0 {
		return ""
	}
	text, _ := json.Marshal(map[string]*string(v)) // texts always encode
	return string(text)
}

func parseValues(text string) (values Values, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &values)
	}
	return values, err
}

// given converts what an operator has set. Like a record's value, it has to fit exactly.
func (r *Runner) given(t *plan.Transfer, set map[string]string) (Values, error) {
	var variables record.Fields
	for _, variable := range t.Variables {
		variables = append(variables, record.Field{Name: variable.Name, Type: variable.Type})
	}
	values := Values{}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		variable, ok := variables.Find(strings.TrimPrefix(name, "$"))
		if !ok {
			return nil, problem.New(problem.Invalid, "transfer %q has no variable %q%s", t.Name, name, problem.Suggest(name, variables.Names()))
		}
		value, err := record.Standard(set[name], variable.Type, &record.Notation{Zone: r.Plan.Project.Timezone})
		if err != nil {
			return nil, problem.New(problem.Invalid, "variable %q is %s, and %q %w", variable.Name, variable.Type, set[name], err)
		}
		values[variable.Name] = &value
	}
	return values, nil
}

// complete computes the transfer's variables that have no value yet.
func (v Values) complete(ctx context.Context, tx warehouse.Tx, t *plan.Transfer) (Values, error) {
	all := Values{}
	for _, variable := range t.Variables {
		value, given := v[variable.Name]
		if !given {
			query := control.Select(tx, "select "+tx.Dialect().Text(tx.Dialect().Cast(variable.SQL, variable.Type), variable.Type))
			err := warehouse.ScanValues(ctx, query, []record.Type{variable.Type}, func(row []record.Value) error {
				if row[0].Set {
					value = new(row[0].Text)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		all[variable.Name] = value
	}
	return all, nil
}

// columns gives each variable's value as a column that expressions can read.
func (v Values) columns(dialect warehouse.Dialect, t *plan.Transfer) (columns []column) {
	for _, variable := range t.Variables {
		constant := dialect.Null(variable.Type)
		if value := v[variable.Name]; value != nil {
			constant = dialect.Constant(*value, variable.Type)
		}
		columns = append(columns, column{sqltext.Name("$" + variable.Name), constant})
	}
	return columns
}
