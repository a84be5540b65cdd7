package run

import (
	"context"
)

func (r *run) addStop(context.Context) error { return nil }
