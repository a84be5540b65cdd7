package store_test

import (
	"testing"

	"porta/internal/store"
	"porta/test/database"
)

func TestAPinStandsUntilItIsReplaced(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx := open(), t.Context()
		pin := func(workspace, definition string) store.Pin {
			return store.Pin{Workspace: workspace, Server: "isp", Tool: "reboot", Definition: []byte(definition)}
		}
		for _, step := range [][3]string{{"/a", "first", "first"}, {"/a", "second", "first"}, {"/b", "second", "second"}} {
			var stands []byte
			err := db.Update(ctx, func(tx *store.Tx) (err error) {
				stands, err = tx.PinFirst(ctx, pin(step[0], step[1]))
				return err
			})
			if err != nil || string(stands) != step[2] {
				t.Fatalf("%v: %q stands, %v", step, stands, err)
			}
		}
		if err := db.Update(ctx, func(tx *store.Tx) error { return tx.Repin(ctx, pin("/a", "reviewed")) }); err != nil {
			t.Fatal(err)
		}
		for workspace, want := range map[string]string{"/a": "reviewed", "/b": "second"} {
			if pins, err := open().Pins(ctx, workspace, "isp"); err != nil || string(pins["reboot"]) != want {
				t.Errorf("%s has %q, %v", workspace, pins, err)
			}
		}
	})
}
