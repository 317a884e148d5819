package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"freshet/internal/auth"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/source/files"
	"freshet/internal/transfer"
)

// Load asks for files on the server to be loaded, or for a pulled source to be read.
type Load struct {
	Files []string `json:"files,omitempty" doc:"From the project's folder. Left out: all that the source's path matches. Only the owner's token may name others"`
	Full  bool     `json:"full,omitempty" doc:"The one file, or the newest match, has all that the source holds. Of a database: read all rows again"`
	Again bool     `json:"again,omitempty" doc:"Load what has been loaded before, too"`
}

// LoadCounts is what became of one file, or of all files of a load.
type LoadCounts struct {
	Request string `json:"request" doc:"The source's request; of several files, the last one's"`
	Status  string `json:"status" enum:"green,red"`
	Records int64  `json:"records"`
	Invalid int64  `json:"invalid" doc:"Records that do not convert"`
	Failed  int64  `json:"failed" doc:"In all real-time transfers together"`
	Held    int64  `json:"held"`
}

// LoadedFile is one file of a load.
type LoadedFile struct {
	File string `json:"file"`
	LoadCounts
	Duplicate bool `json:"duplicate" doc:"It was loaded before, as this request, and is not in the load's counts"`
}

// Loaded is the answer to a load.
type Loaded struct {
	LoadCounts
	Files []LoadedFile `json:"files"`
	Error string       `json:"error,omitempty" doc:"Why the load stopped at a later file, or a transfer has not taken it"`
}

// Add counts a file in.
func (l *Loaded) Add(file LoadedFile) {
	if l.Files = append(l.Files, file); file.Duplicate {
		return
	}
	l.Request, l.Records, l.Invalid = file.Request, l.Records+file.Records, l.Invalid+file.Invalid
	if l.Failed, l.Held = l.Failed+file.Failed, l.Held+file.Held; file.Status == string(transfer.Red) {
		l.Status = file.Status
	}
}

// Fail turns the load red.
func (l *Loaded) Fail(err error) {
	if l.Status = string(transfer.Red); l.Error != "" {
		l.Error += "\n"
	}
	l.Error += err.Error()
}

// NothingLoaded is a load without files.
func NothingLoaded() Loaded {
	return Loaded{LoadCounts: LoadCounts{Status: string(transfer.Green)}, Files: []LoadedFile{}}
}

// LoadEvent is a line of the answer to a load with progress=true. The last is loaded or refused.
type LoadEvent struct {
	Step   string  `json:"step" enum:"reading,copying,activating,loaded,refused"`
	File   string  `json:"file,omitempty"`
	Done   int64   `json:"done,omitempty" doc:"Bytes of the file, or rows of the table"`
	Size   int64   `json:"size,omitempty"`
	Loaded *Loaded `json:"loaded,omitempty"`
	Error  string  `json:"error,omitempty"`
}

// LoadParameters are those of both ways to load.
type LoadParameters struct {
	Name     string `path:"name"`
	Progress bool   `query:"progress" doc:"Answer with a line for each step, as it is taken"`
}

type pathLoad struct {
	LoadParameters
	Body *Load
}

type copyLoad struct {
	LoadParameters
	File  string `query:"file" required:"true" minLength:"1" maxLength:"1024" doc:"The file's path where it comes from, by which it is recognised"`
	Full  bool   `query:"full"`
	Again bool   `query:"again"`
}

func (s *server) routeLoad(api huma.API) {
	answers := func() map[string]*huma.Response {
		return map[string]*huma.Response{"200": {
			Description: "The files are staged, and the real-time transfers have taken them",
			Content: map[string]*huma.MediaType{
				"application/json": {Schema: schemaOf[Loaded](api)}, ndjsonType: {Schema: schemaOf[LoadEvent](api)},
			},
		}}
	}
	huma.Register(api, huma.Operation{
		OperationID: "load", Method: http.MethodPost, Path: "/v1/sources/{name}/load", MaxBodyBytes: 16 << 20,
		Summary: "Load files that are on the server, or what a source's database has", Responses: answers(),
	}, func(_ context.Context, in *pathLoad) (*huma.StreamResponse, error) {
		return s.answerLoad(in.LoadParameters, *cmp.Or(in.Body, &Load{}), (*loading).paths), nil
	})
	const copyPath = "/v1/sources/{name}/files"
	huma.Register(api, huma.Operation{
		OperationID: "load-copy", Method: http.MethodPost, Path: copyPath, Summary: "Send a file, and load it", Responses: answers(),
	}, func(_ context.Context, in *copyLoad) (*huma.StreamResponse, error) {
		return s.answerLoad(in.LoadParameters, Load{[]string{in.File}, in.Full, in.Again}, (*loading).copy), nil
	})
	// It is described only now, or huma would read it into memory.
	api.OpenAPI().Paths[copyPath].Post.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
}

const ndjsonType = "application/x-ndjson"

func schemaOf[T any](api huma.API) *huma.Schema {
	return api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// loading is one call of either route.
type loading struct {
	*server
	LoadParameters
	Load
	w        http.ResponseWriter
	r        *http.Request
	lastLine time.Time
}

type stageFunc func(*loading, *files.Loader, files.Options) ([]files.Outcome, error)

func (s *server) answerLoad(parameters LoadParameters, load Load, stage stageFunc) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(call huma.Context) {
		l := &loading{server: s, LoadParameters: parameters, Load: load}
		l.r, l.w = humago.Unwrap(call)
		switch loaded, err := l.run(l.r.Context(), stage); {
		case err != nil && l.lastLine.IsZero():
			writeError(l.r.Context(), l.w, err)
		case err != nil:
			l.tell(LoadEvent{Step: "refused", Error: orInterrupted(l.r.Context(), err).Error()})
		case l.Progress:
			l.tell(LoadEvent{Step: "loaded", Loaded: &loaded})
		default:
			l.w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(l.w).Encode(loaded) // a client that has gone finds the files loaded
		}
	}}
}

func (l *loading) tell(event LoadEvent) {
	if !l.Progress || event.Done < event.Size && time.Since(l.lastLine) < 100*time.Millisecond {
		return
	}
	l.lastLine = time.Now()
	l.w.Header().Set("Content-Type", ndjsonType)
	// A client that has gone, or does not read, ends the load through its context.
	_ = json.NewEncoder(l.w).Encode(event)
	_ = http.NewResponseController(l.w).Flush()
}

func (l *loading) paths(loader *files.Loader, options files.Options) ([]files.Outcome, error) {
	if callerOf(l.r.Context()) != auth.Owner {
		if err := loader.Confine(l.Files); err != nil {
			return nil, err
		}
	}
	return loader.Load(l.r.Context(), l.Files, options)
}

// copy takes the whole file before it reads any, since some formats are read from their end.
func (l *loading) copy(loader *files.Loader, options files.Options) (outcomes []files.Outcome, _ error) {
	err := l.spooling(func(spool *os.File) error {
		size, err := io.Copy(spool, l.r.Body)
		if err != nil {
			return unreadable(err)
		}
		outcomes, err = loader.LoadCopy(l.r.Context(), l.Files[0], io.NewSectionReader(spool, 0, size), options)
		return err
	})
	return outcomes, err
}

func (l *loading) run(ctx context.Context, stage stageFunc) (Loaded, error) {
	loaded := NothingLoaded()
	source, err := l.plan.Source(l.Name)
	if err != nil {
		return loaded, err
	}
	if err := l.plan.RefuseFullLoad(source); err != nil && l.Full {
		return loaded, err
	}
	if source.Spec.Pull != nil {
		return l.pull(leaveGate(ctx), source)
	}
	outcomes, err := stage(l, l.Loaders[source.Name], files.Options{
		Again: l.Again, Full: l.Full,
		Progress: func(file string, done, size int64) {
			l.tell(LoadEvent{Step: "reading", File: file, Done: done, Size: size})
		},
	})
	if err != nil && len(outcomes) == 0 {
		return loaded, err
	} else if err != nil {
		loaded.Fail(err) // what has been staged must not look refused
	}
	return l.follow(ctx, source, loaded, outcomes)
}

// follow waits for the real-time transfers, and counts what has become of the requests.
func (l *loading) follow(ctx context.Context, source *plan.Source, loaded Loaded, outcomes []files.Outcome) (Loaded, error) {
	l.tell(LoadEvent{Step: "activating"})
	if err := l.Daemon.Rush(ctx, source.Name); err != nil && !daemon.IsStall(err) {
		return loaded, err
	} else if err != nil && l.Daemon.IsRunning(source.Name) {
		loaded.Fail(err)
	}
	for _, outcome := range outcomes {
		file, err := l.loadedFile(ctx, source, outcome)
		if err != nil {
			return loaded, err
		}
		loaded.Add(file)
	}
	return loaded, nil
}

func (s *server) loadedFile(ctx context.Context, source *plan.Source, outcome files.Outcome) (LoadedFile, error) {
	request, err := s.Transfers.Staging.Request(ctx, source.Name, outcome.Request)
	if err != nil {
		return LoadedFile{}, err
	}
	counts := LoadCounts{Request: request.ID(), Status: string(transfer.Green), Records: request.Records, Invalid: request.Invalid}
	taken, err := s.transferRequests(ctx, s.plan.RealtimeFrom(source.Name), request.Number, 1)
	for _, r := range taken {
		if counts.Failed, counts.Held = counts.Failed+r.Failed, counts.Held+r.Held; r.Status == string(transfer.Red) {
			counts.Status = r.Status
		}
	}
	return LoadedFile{outcome.File, counts, outcome.Duplicate}, err
}
