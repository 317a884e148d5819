package api

import (
	"context"
	"encoding/json"
	"errors"

	"freshet/internal/format"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/staging"
)

// StagedRecord is a record as it is in staging.
type StagedRecord struct {
	ID     int64           `json:"id"`
	Reason string          `json:"reason,omitempty" doc:"Why it does not convert"`
	Record json.RawMessage `json:"record"`
}

var errEnough = errors.New("the page is full")

func (s *server) stagedRecords(ctx context.Context, source *plan.Source, request staging.Request, in *requestQuery) (records []StagedRecord, _ error) {
	chosen := staging.Selection{
		Source: source.Source, After: request.FirstPackage - 1, UpTo: request.LastPackage,
		AfterRecord: in.After, OnlyInvalid: in.Records != "all",
	}
	err := s.Transfers.Staging.Read(ctx, chosen, func(c staging.Contents) error {
		for i := int(max(in.After+1-c.FirstRecord, 0)); i < c.Batch.Len(); i++ {
			if chosen.OnlyInvalid && c.Batch.IsNull(record.ReasonColumn, i) {
				continue
			}
			row := c.Batch.Row(i)
			records = append(records, StagedRecord{c.FirstRecord + int64(i), row[record.ReasonColumn].Text, format.RenderJSON(c.Schema, row)})
			if len(records) == in.Limit {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return records, err
}
