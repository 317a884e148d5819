package monitor

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"freshet/internal/auth"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assetFiles embed.FS
)

// stamp is in the assets' paths, and changes with their content, so that browsers can keep them for good.
var stamp = sync.OnceValue(func() string {
	sum := crc32.NewIEEE()
	_ = fs.WalkDir(assetFiles, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := assetFiles.ReadFile(name) // a folder has none
		_, err := sum.Write(content)
		return err
	})
	return fmt.Sprintf("%08x", sum.Sum32())
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := "assets/" + r.PathValue("file")
	if info, err := fs.Stat(assetFiles, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	if r.PathValue("stamp") == stamp() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assetFiles, name)
}

// outlook is what makes the same data look different to two visitors. Each has its own set of templates.
type outlook struct {
	zone           string
	operate, admin bool
}

var templateSets sync.Map // *template.Template by outlook

func (o outlook) templates() *template.Template {
	if known, ok := templateSets.Load(o); ok {
		return known.(*template.Template)
	}
	zone, err := time.LoadLocation(o.zone)
	if err != nil {
		zone = time.UTC
	}
	set := template.Must(template.New("").Funcs(template.FuncMap{
		"may":    func(role auth.Role) bool { return o.admin || o.operate && role != auth.Admin || role == "" },
		"moment": func(at time.Time) string { return moment(at, zone) },
		"clock":  func(at time.Time) string { return at.In(zone).Format("15:04:05 MST") },
		"asset":  func(name string) string { return "/assets/" + stamp() + "/" + name },
		"ago":    ago, "took": took, "lasted": lasted, "seconds": seconds, "number": number, "count": count, "rate": rate, "bytes": byteSize,
		"plain": plain, "sentence": sentence, "commands": withCommands, "join": strings.Join, "json": toJSON,
		"path": path, "link": link, "href": href, "act": buttonFor, "tone": toneOf, "now": time.Now,
		"deref": func(n *int64) int64 { return *n },
	}).ParseFS(templateFiles, "templates/*.html"))
	templateSets.Store(o, set)
	return set
}

func (v *visit) render(name string, data any) ([]byte, error) {
	o := outlook{"UTC", v.grant.Has(auth.Operate), v.grant.Has(auth.Admin)}
	if v.project != nil {
		o.zone = v.project.Timezone
	}
	var text bytes.Buffer
	err := o.templates().ExecuteTemplate(&text, name, data)
	if err != nil {
		slog.Error("a page of the monitor cannot be made", "error", err)
	}
	return text.Bytes(), err
}

// write sends nothing of a template that fails.
func (v *visit) write(status int, name string, data any) {
	text, err := v.render(name, data)
	if frame, ok := data.(layout); err != nil || ok && frame.failed {
		http.Error(v.w, "The page cannot be made; the server's log says why.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(text) // a browser that has gone cannot be told
}

// page is what the layout needs to know of its content.
type page struct {
	Title   string
	Section string // the path of its entry in the menu
	Live    bool   // it is cheap enough to be fetched again and again
}

type layout struct {
	page
	Content template.HTML
	Grant   auth.Grant
	Project *picture
	Menu    []tab
	Version string
	failed  bool
}

func (v *visit) layoutOf(p page, name string, data any) layout {
	content, err := v.render(name, data)
	// The content has been escaped by its own template.
	return layout{p, template.HTML(content), v.grant, v.project, v.menu(p.Section), v.Version, err != nil}
}

// show sends a whole page.
func (v *visit) show(p page, name string, data any) error {
	v.write(http.StatusOK, "layout", v.layoutOf(p, name, data))
	return nil
}

// fragment sends a part of one.
func (v *visit) fragment(name string, data any) error {
	v.write(http.StatusOK, name, data)
	return nil
}

// tab is a link in a row of which one is current.
type tab struct {
	Label, Href string
	Current     bool
	Key         string // after g, it goes there
	Badge       int64
}

func (v *visit) menu(section string) (menu []tab) {
	if !v.grant.Has(auth.Read) {
		return nil
	}
	for _, entry := range []tab{
		{Label: "Overview", Href: "/", Key: "o"}, {Label: "Sources", Href: "/sources", Key: "s"},
		{Label: "Transfers", Href: "/transfers", Key: "t"}, {Label: "Stores", Href: "/stores", Key: "b"},
		{Label: "Errors", Href: "/errors", Key: "e"}, {Label: "Requests", Href: "/requests", Key: "r"},
		{Label: "Chains", Href: "/chains", Key: "c"}, {Label: "Daemons", Href: "/daemons", Key: "d"}, {Label: "SQL", Href: "/sql", Key: "q"},
	} {
		if entry.Current = entry.Href == section; entry.Href == "/errors" && v.project != nil {
			entry.Badge = v.project.Stacked
		}
		if entry.Href == "/sql" || !v.isScoped() {
			menu = append(menu, entry)
		}
	}
	return menu
}

// isScoped reports whether the visitor may read some stores, and know nothing else.
func (v *visit) isScoped() bool { return len(v.grant.Stores) > 0 }

// pager has the links to the other pages of a list.
type pager struct{ Summary, First, Previous, Next string }

// pageOf cuts the page that is asked for out of a list.
func pageOf[T any](v *visit, all []T, size int) ([]T, pager) {
	if len(all) <= size {
		return all, pager{}
	}
	from := min(int(v.number("from")), len(all)-1)
	to := min(from+size, len(all))
	p := v.pagerAt(from, size, to < len(all))
	p.Summary = fmt.Sprintf("%d–%d of %s", from+1, to, number(int64(len(all))))
	return all[from:to], p
}

func (v *visit) pagerAt(from, size int, more bool) (p pager) {
	if from > 0 {
		p.Previous = v.here("from", fmt.Sprint(max(from-size, 0)))
	}
	if more {
		p.Next = v.here("from", fmt.Sprint(from+size))
	}
	return p
}

// pageAfter is for records, which were asked for after an id, and one more than fit.
func pageAfter[T any](v *visit, records []T, size int, id func(T) int64) (_ []T, p pager) {
	if v.number("after") > 0 {
		p.First = v.here("after", "")
	}
	if len(records) > size {
		records, p.Next = records[:size], v.here("after", fmt.Sprint(id(records[size-1])))
	}
	return records, p
}
