package api

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAnAnswerWithinTheProcessIsStreamed(t *testing.T) {
	ended := false
	client := InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first")
		<-r.Context().Done()
		ended = true
	}), "")
	response, err := client.Stream(t.Context(), http.MethodPost, "/", strings.NewReader(""))
	if err != nil {
		t.Fatal(err)
	}
	first, err := io.ReadAll(io.LimitReader(response.Body, 5))
	if err := errors.Join(err, response.Body.Close()); err != nil || string(first) != "first" || !ended {
		t.Errorf("read %q with error %v, and the handler has ended: %v", first, err, ended)
	}
}

func TestAnAnswerThatIsCutShortFails(t *testing.T) {
	client := InProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "half")
	}), "")
	if _, err := client.Get(t.Context(), "/"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the error is %v", err)
	}
}
