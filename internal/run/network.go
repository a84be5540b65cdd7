package run

import (
	"context"
)

func (r *run) addNetwork(context.Context) error { return nil }

type networkPart struct{}

func (r *run) addAPIs(context.Context) error { return nil }
