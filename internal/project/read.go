package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // small containers have no zone files
)

// Read reads the project in dir. What is wrong with it comes back as Mistakes. If its files are readable YAML, the
// project comes back too, as far as it could be read, with the objects that have mistakes marked as Broken.
//
// The objects of a project with connections depend on what is in those databases. It comes back as an outline, with its
// settings, its connections and its Pulls, and With reads the rest.
func Read(dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := newReader(&Project{Dir: dir, Timezone: time.UTC, Limits: DefaultLimits, Retention: DefaultRetention, Alerts: defaultAlerts})
	r.project.contents = map[string][]byte{}
	root, readable := r.parseFile(FileName)
	if !readable {
		return nil, r.mistakes.Err()
	}
	r.readDotenv()
	p := r.project
	p.files = []node{root}
	p.includes = r.readTop(root)
	for _, file := range r.expand(p.includes) {
		included, ok := r.parseFile(file)
		r.read(included, r.sections())
		readable, p.files = readable && ok, append(p.files, included)
	}
	r.notePulls()
	p.outline, p.outlineMistakes = new(*p), r.mistakes
	if len(p.Connections) == 0 || len(r.mistakes) > 0 {
		p, err = p.With(nil)
	}
	if !readable { // every mention of an object in the unreadable file would look like one more mistake
		return nil, err
	}
	return p, err
}

// With gives the project with all its objects, for databases that have these tables. Its mistakes come as from Read.
func (p *Project) With(tables Tables) (*Project, error) {
	r := newReader(new(*p.outline))
	whole := r.project
	whole.outline, whole.Tables, r.mistakes = p.outline, tables, slices.Clone(p.outlineMistakes)
	whole.outlineMistakes, whole.Written, whole.variables = p.outlineMistakes, slices.Clone(whole.Written), slices.Clone(whole.variables)
	if len(r.mistakes) > 0 && len(whole.Connections) > 0 { // the databases cannot be asked yet
		return whole, r.mistakes.Err()
	}
	for _, c := range whole.Connections {
		if c.Mirror != nil {
			r.within(ConnectionKind, c.Name, func() { r.mirrorTables(c) })
		}
	}
	sections := r.objectSections()
	for _, file := range whole.files {
		for _, section := range r.entries(file) {
			if read, ok := sections[section.key]; ok {
				read(section)
			}
		}
	}
	made := r.mirrored
	r.mirrored = nil
	for _, kind := range []string{"source", "store", "transfer"} {
		for _, object := range made[kind] {
			sections[kind+"s"](mappingOf(kind+"s", object.at, object))
		}
	}
	for _, source := range whole.Sources {
		r.checkFieldLimit(source)
	}
	r.makeDirectViews()
	whole.shareSettings()
	for _, c := range whole.Chains {
		if c.Schedule != nil {
			c.Schedule.Zone = cmp.Or(c.Schedule.Zone, whole.Timezone)
		}
	}
	return whole, r.mistakes.Err()
}

// notePulls finds what the sources in the files read from databases. What is wrong with them is left to With.
func (r *reader) notePulls() {
	quiet := newReader(r.project)
	for _, file := range r.project.files {
		sources, _ := file.child("sources")
		for _, source := range sources.children {
			for _, setting := range source.children {
				if !slices.Contains(pullKinds, setting.key) {
					continue
				} else if pull := quiet.pull(setting); pull != nil {
					r.project.Pulls = append(r.project.Pulls, pull)
				}
			}
		}
	}
}

func (r *reader) parseFile(file string) (root node, ok bool) {
	content, err := os.ReadFile(filepath.Join(r.project.Dir, file))
	switch {
	case errors.Is(err, fs.ErrNotExist) && file == FileName:
		r.fail(Place{File: file}, "there is no such file in %s; run `freshet init` to start a project, "+
			"or name the project's folder with -C", r.project.Dir)
	case err != nil:
		r.fail(Place{File: file}, "the file cannot be read: %v", errors.Unwrap(err))
	default:
		r.project.contents[file] = content
		root, mistake := parseYAML(file, content)
		if mistake == nil {
			return root, true
		}
		r.fail(mistake.Place, "%s", mistake.Message)
	}
	return node{}, false
}

func (r *reader) readTop(root node) (includes []Text) {
	p, known := r.project, r.sections()
	known["warehouse"] = into(&p.Warehouse, r.warehouse)
	known["include"] = into(&includes, r.texts)
	known["timezone"] = parsed(r, &p.Timezone, parseTimezone)
	known["memory"] = parsed(r, &p.Memory, sizeBetween("256MB", "1PB"))
	known["description"] = func(n node) { r.description(n) }
	known["retention"] = func(n node) {
		r.read(n, settings{
			"staging": parsed(r, &p.Retention.Staging, parseRetention),
			"history": parsed(r, &p.Retention.History, parseRetention),
		})
	}
	known["alerts"] = r.alerts
	known["limits"] = func(n node) {
		r.read(n, settings{
			"body":            parsed(r, &p.Limits.Body, sizeBetween("1B", "1TB")),
			"record":          parsed(r, &p.Limits.Record, sizeBetween("1B", "1GB")), // offsets in a package have 32 bits
			"nesting":         parsed(r, &p.Limits.Nesting, between(1, 5000)),        // the JSON parsers stop at 10,000
			"fields":          parsed(r, &p.Limits.Fields, between(1, 1_000_000)),
			"query_time":      parsed(r, &p.Limits.QueryTime, parseDuration),
			"query_rows":      parsed(r, &p.Limits.QueryRows, atLeast(1)),
			"poll_window":     parsed(r, &p.Limits.PollWindow, atLeast(1)),
			"sql_connections": parsed(r, &p.Limits.SQLConnections, between(1, 10_000)),
			"direct_rows":     parsed(r, &p.Limits.DirectRows, atLeast(1)),
		})
	}
	r.read(root, known)
	r.noteSettings(root)
	return includes
}

func (r *reader) warehouse(n node) string {
	url := r.plain(n)
	if url != "" && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		r.fail(n.at, "warehouse has to be a URL that starts with postgres://; leave it out to use the embedded engine")
		return ""
	}
	return url
}

// expand lists the included files, each once, relative to the project's folder.
func (r *reader) expand(patterns []Text) (files []string) {
	seen := map[string]bool{FileName: true}
	// The folder's own name may contain characters that mean something in a pattern.
	folder := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(r.project.Dir)
	for _, pattern := range patterns {
		path := pattern.Value
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		matches, err := filepath.Glob(path)
		if err != nil {
			r.fail(pattern.At, "include %q is not a pattern like flows/*.yaml", r.shown(pattern))
		} else if len(matches) == 0 && !strings.ContainsAny(pattern.Value, "*?[") {
			r.fail(pattern.At, "include %q names no file; paths start at the project's folder", r.shown(pattern))
		}
		for _, match := range matches {
			if file, err := filepath.Rel(r.project.Dir, match); err == nil && !seen[file] {
				seen[file], files = true, append(files, file)
			}
		}
	}
	return files
}

// sections are what any of the files may have. Only the connections are read at once.
func (r *reader) sections() settings {
	known := settings{"connections": objects(r, ConnectionKind, &r.project.Connections, r.connection)}
	for section := range r.objectSections() {
		known[section] = func(node) {}
	}
	return known
}

func (r *reader) objectSections() settings {
	p := r.project
	return settings{
		"sources":   objects(r, "source", &p.Sources, r.source),
		"stores":    objects(r, "store", &p.Stores, r.store),
		"transfers": objects(r, "transfer", &p.Transfers, r.transfer),
		"views":     objects(r, "view", &p.Views, r.view),
		"daemons":   objects(r, "daemon", &p.Daemons, r.daemon),
		"chains":    objects(r, "chain", &p.Chains, r.chain),
	}
}

func (o *Object) object() *Object { return o }

// objects makes the setting that reads all objects of one kind.
func objects[T interface{ object() *Object }](r *reader, kind string, all *[]T, read func(node) T) func(node) {
	return func(n node) {
		for _, entry := range r.entries(n) {
			var item T
			sound := r.within(kind, entry.key, func() {
				r.claimName(kind, entry)
				if entry = r.mirrored.override(kind, entry); kind == "source" {
					entry = r.withTable(entry)
				}
				item = read(entry)
			})
			object := item.object()
			object.Name, object.At, object.Broken = entry.key, entry.at, !sound
			*all = append(*all, item)
			r.noteWritten(kind, entry.key, entry)
		}
	}
}
