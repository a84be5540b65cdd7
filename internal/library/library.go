// Package library keeps collections of documents, and searches them by audience.
package library

import (
	"context"
	"errors"

	"porta/internal/config"
	"porta/internal/request"
	"porta/internal/store"
)

// Library is the collections of one configuration.
type Library struct{}

// New returns the collections of a configuration.
func New(*store.DB, *config.Config) *Library { return &Library{} }

// Describe implements toolbox.Backend.
func (*Library) Describe(request.Call) (request.Plan, error) { return request.Plan{}, nil }

// Prepare implements toolbox.Backend.
func (*Library) Prepare(context.Context) error { return nil }

// Execute implements toolbox.Backend.
func (*Library) Execute(context.Context, *request.Request) ([]byte, error) {
	return nil, errors.New("documents cannot be published yet")
}
