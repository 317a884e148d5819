package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/source/odp"
)

// serviceProject is a project that keeps the entity sets of an ODP service in step.
type serviceProject struct {
	File       string    `json:"file"` // the project's
	Connection string    `json:"connection"`
	Variable   string    `json:"variable"` // in .env, with the URL
	Sets       []readSet `json:"entity_sets"`
}

// readSet is an entity set with a source, a transfer and a store.
type readSet struct {
	EntitySet string   `json:"entity_set"`
	Source    string   `json:"source"`
	Store     string   `json:"store"`
	Key       []string `json:"key,omitempty"`
	Deltas    bool     `json:"deltas"`
}

func (s *session) initFromService(ctx context.Context, address, authorities, file string) error {
	connection := &project.Connection{URL: address}
	if authorities != "" {
		connection.Logon.CAFile = pathFrom(s.dir, authorities)
	}
	described, err := odp.Discover(ctx, &project.Project{Dir: s.dir}, connection)
	if err != nil {
		return err
	}
	parsed, _ := url.Parse(address) // it has just been used
	service := path.Base(strings.TrimSuffix(parsed.Path, "$metadata"))
	p := serviceProject{File: file, Connection: project.ObjectName(strings.TrimSuffix(format.Identifier(service, "sap"), "_srv"))}
	var taken []string
	free := func(wanted string) string {
		name := project.ObjectName(wanted)
		for n := 2; slices.Contains(taken, name); n++ {
			name = project.ObjectName(fmt.Sprintf("%.50s_%d", wanted, n))
		}
		taken = append(taken, name)
		return name
	}
	for _, name := range described.EntitySets() {
		table := described.Table(name, nil)
		set := readSet{EntitySet: name, Deltas: table.Deltas}
		for _, column := range table.Key {
			set.Key = append(set.Key, table.FieldNames()[column])
		}
		set.Store = free(format.Identifier(strings.ToLower(strings.TrimPrefix(strings.Replace(name, "Of", "_", 1), "Entity_")), "ds"))
		set.Source = free(p.Connection + "_" + set.Store)
		p.Sets = append(p.Sets, set)
	}
	if len(p.Sets) == 0 {
		return errors.New("the service has no entity set; check its URL")
	} else if p.Variable, err = keepSecret(s.dir, p.Connection, address); err != nil {
		return err
	}
	text, advice := p.text(connection.Logon.CAFile)
	if err := writeProject(s.dir, []byte(text)); err != nil {
		return err
	}
	return s.result(p, "Wrote %s, with %s. The URL is in .env, as %s.\n%sNext:\n  %s check\n  %[5]s serve\n",
		file, count(int64(len(p.Sets)), "entity set"), p.Variable, advice, s.program())
}

// text gives the project's file, and what its user should know about it.
func (p *serviceProject) text(authorities string) (yaml, advice string) {
	yaml = fmt.Sprintf("# After a change, \"freshet check\" lists whatever is wrong.\n\nconnections:\n  %s:\n    url: ${%s} # in .env\n",
		yamlText(p.Connection), p.Variable)
	if authorities != "" {
		yaml += "    ca_file: " + yamlText(authorities) + "\n"
	}
	var sources, stores, transfers string
	for _, set := range p.Sets {
		sources += fmt.Sprintf("  %s:\n    odp: {connection: %s, entity_set: %s}\n", yamlText(set.Source), yamlText(p.Connection), yamlText(set.EntitySet))
		var key []string
		for _, field := range set.Key {
			key = append(key, yamlText(field))
		}
		store := "{key: [" + strings.Join(key, ", ") + "]}"
		switch {
		case key != nil:
			sources += "    key: [" + strings.Join(key, ", ") + "] # from the metadata; see that it is the business key\n"
		case set.Deltas:
			sources += "    start: manual # until it has its business key, here and in the store: key: [FIELD, …]\n"
			advice += set.EntitySet + " has no usable key in the metadata. Give its source and its store the business key; until then it does not start.\n"
			fallthrough
		default:
			store = "{kind: append}"
		}
		if !set.Deltas {
			advice += set.EntitySet + " has no deltas, so it is read in full every 5 minutes.\n"
		}
		stores += fmt.Sprintf("  %s: %s\n", yamlText(set.Store), store)
		transfers += fmt.Sprintf("  %s: {from: %[1]s, to: %s}\n", yamlText(set.Source), yamlText(set.Store))
	}
	return yaml + "\nsources:\n" + sources + "\nstores:\n" + stores + "\ntransfers:\n" + transfers, advice
}
