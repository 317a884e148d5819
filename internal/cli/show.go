package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/project"
)

func (s *session) show() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Show one object, with its lineage and its earlier definitions", Args: cobra.ExactArgs(1),
		Long: "All objects with the name are shown. To see one, write source/NAME, store/NAME, transfer/NAME, view/NAME or chain/NAME.",
		RunE: func(c *cobra.Command, args []string) error {
			path := url.PathEscape(args[0])
			if kind, name, ok := strings.Cut(args[0], "/"); ok {
				path = url.PathEscape(name) + "?kind=" + url.QueryEscape(kind)
			}
			_, err := call(c, s, "/v1/objects/"+path, nil, func(objects []api.Object) error {
				var parts []string
				if len(objects) > 1 {
					parts = append(parts, fmt.Sprintf("%d objects are named %s.\n", len(objects), objects[0].Name))
				}
				for _, object := range objects {
					parts = append(parts, describeObject(object))
				}
				return s.printf("%s", strings.Join(parts, "\n"))
			})
			return err
		},
	}
}

func describeObject(object api.Object) string {
	text := describeHolding(object.Holding) + "\n" + indented(describeState(object))
	for _, section := range [][2]string{
		{"Fields", describeFields(object)},
		{"Upstream", describeLineage(object.Upstream, "←")},
		{"Downstream", describeLineage(object.Downstream, "→")},
		{"Definitions", describeDefinitions(object.Definitions)},
	} {
		if section[1] != "" {
			text += "\n" + indented(section[0]+"\n"+indented(section[1]))
		}
	}
	return text
}

func describeState(object api.Object) string {
	switch source, store, t := object.Source, object.Store, object.Transfer; {
	case object.Contents != nil:
		return fmt.Sprintf("left out of the project, with %s\nto remove them: freshet drop %s\n", describeContents(object.Kind, *object.Contents), object.Ref)
	case source != nil:
		text := count(source.Records, "record") + ", " + number(source.Invalid) + " invalid"
		if source.OpenRequest != "" {
			text += "; request " + source.OpenRequest + " is open"
		}
		return text + "\n" + describeStall(source.Problem)
	case object.Chain != nil:
		return chainTable([]chain.Overview{*object.Chain}).String()
	case store != nil:
		return fmt.Sprintf("%s, %s, fresh as of %s\n", store.Kind, count(store.Rows, "row"), moment(store.FreshAsOf))
	case t != nil:
		return fmt.Sprintf("%s, lag %s, %s due; of %s: %s\n%s",
			t.State, seconds(t.Lag), number(t.Due), count(t.Records, "record"), describeCounts(t.Counts), describeStall(t.Problem))
	default:
		return object.Standing + "\n"
	}
}

func describeStall(stall *daemon.Stall) string {
	if stall == nil {
		return ""
	}
	return harmless(stall.Cause) + "\n" + harmless(stall.Remedy) + "\n"
}

func describeFields(object api.Object) string {
	if len(object.Fields) == 0 {
		return ""
	}
	headings := []string{"FIELD", "TYPE", "KEY", "TRANSFER", "RULE", "READS"}
	if object.Store == nil && object.Transfer == nil {
		headings = headings[:3]
	}
	fields := newTable(headings...)
	for _, field := range object.Fields {
		row := []string{field.Name, field.Type, ""}
		if field.Key {
			row[2] = "key"
		}
		if len(field.WrittenBy) == 0 {
			fields.add(row...)
		}
		for _, writer := range field.WrittenBy {
			rule := strings.Join(strings.Fields(writer.Rule), " ")
			if writer.Aggregation != string(project.Overwrite) {
				rule = writer.Aggregation + ": " + rule
			} else if rule == "" {
				rule = "(by name)"
			}
			fields.add(append(row, writer.Transfer, rule, strings.Join(writer.Inputs, ", "))...)
			row = []string{"", "", ""}
		}
	}
	return fields.String()
}

func describeLineage(links []plan.Link, arrow string) (text string) {
	for _, link := range links {
		text += strings.Repeat("  ", link.Depth-1) + arrow + " " + link.Kind + " " + link.Name
		if link.Lookup {
			text += " (lookup)"
		}
		if link.Repeated {
			text += " (see above)"
		}
		text += "\n"
	}
	return text
}

func describeDefinitions(revisions []plan.Revision) (text string) {
	for _, r := range revisions {
		text += fmt.Sprintf("version %d: %s by %s, %s\n", r.Version, r.Action, r.By, moment(r.At))
		for line := range strings.Lines(r.YAML) {
			text += "  " + harmless(strings.TrimSuffix(line, "\n")) + "\n"
		}
	}
	return text
}
