package api

import (
	"golang.org/x/sync/semaphore"

	"freshet/internal/project"
)

// BodyMemory bounds the bytes of the pushed bodies that are held at one time.
type BodyMemory struct {
	size int64
	free *semaphore.Weighted
}

// Sized gives a bound of so many bytes, or of the largest body if that is more. If it is the size that m has, the two
// are one, so that a change of plan does not double it.
func (m BodyMemory) Sized(bytes int64, limits project.Limits) BodyMemory {
	if size := max(bytes, limits.Body+bodyStep); size != m.size {
		return BodyMemory{size, semaphore.NewWeighted(size)}
	}
	return m
}
