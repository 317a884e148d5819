package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Client calls the API.
type Client struct {
	URL, Token string
	Transport  http.RoundTripper // nil for the network
}

// Refusal is an answer that is not a success.
type Refusal struct {
	Status int
	Detail string
	// Malformed is true if a parameter is not of the form that the route describes.
	Malformed bool
}

func (r *Refusal) Error() string { return r.Detail }

// Get gives the body of a route's answer.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.Send(ctx, http.MethodGet, path, nil)
}

// Post sends a value as JSON, and gives the body of the answer.
func (c *Client) Post(ctx context.Context, path string, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return c.Send(ctx, http.MethodPost, path, body)
}

// Send sends a body that is JSON already.
func (c *Client) Send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	response, err := c.Stream(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	answer, err := io.ReadAll(response.Body)
	return answer, errors.Join(err, response.Body.Close())
}

// Stream makes a call whose body or answer is too large to hold. It gives the answer if that is a success, and the
// caller closes it. Reading an answer that is cut short fails.
func (c *Client) Stream(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	if request.GetBody == nil && body != nil { // it is not in memory, so a refusal had better come before it is sent
		request.Header.Set("Content-Type", "application/octet-stream")
		request.Header.Set("Expect", "100-continue")
	}
	response, err := (&http.Client{Transport: c.Transport}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("the server does not answer: %w", err)
	} else if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	var problem invalidProject
	if json.Unmarshal(answer, &problem) != nil || problem.Detail == "" {
		problem.Detail = "the server answers " + response.Status
	}
	if len(problem.Problems) > 0 {
		return nil, problem.Problems
	}
	for _, detail := range problem.Errors {
		problem.Detail += fmt.Sprintf("; %s: %s", detail.Location, detail.Message)
	}
	return nil, &Refusal{response.StatusCode, problem.Detail, len(problem.Errors) > 0}
}
