package hostside

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// startScope moves pid into a transient scope, which goes away with it. A limit of zero is none.
func startScope(socket string, pid int, memory, tasks int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := dbus.Dial("unix:path="+socket, dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		return conn, conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	})
	if err != nil {
		return fmt.Errorf("reach systemd: %w", err)
	}
	defer manager.Close()

	number := func(name string, n int64) systemd.Property {
		return systemd.Property{Name: name, Value: dbus.MakeVariant(uint64(n))}
	}
	properties := []systemd.Property{
		systemd.PropDescription("porta run"),
		systemd.PropPids(uint32(pid)),
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	if memory > 0 {
		properties = append(properties, number("MemoryMax", memory), number("MemorySwapMax", 0))
	}
	if tasks > 0 {
		properties = append(properties, number("TasksMax", tasks))
	}
	job := make(chan string, 1)
	if _, err := manager.StartTransientUnitContext(ctx, "porta-run-"+rand.Text()+".scope", "fail", properties, job); err != nil {
		return fmt.Errorf("start a scope: %w", err)
	}
	select {
	case result := <-job:
		if result != "done" {
			return fmt.Errorf("start a scope: %s", result)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("start a scope: %w", ctx.Err())
	}
}
