package isp

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type (
	byID struct {
		ID string `json:"id"`
	}
	byAccount struct {
		Account string `json:"account"`
	}
	routerList struct {
		Routers []Router `json:"routers"`
	}
	reboot struct {
		RouterID string `json:"router_id"`
		Note     string `json:"note,omitempty" jsonschema:"Why, for the field engineers."`
	}
	message struct {
		Text string `json:"text"`
	}
)

func (b *Backend) mcpHandler() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "isp", Version: "1"}, nil)
	addTool(server, &mcp.Tool{Name: "get_router", Description: "Look up any router."}, b.getRouter)
	addTool(server, &mcp.Tool{Name: "list_routers", Description: "List the account's routers."}, b.listRouters)
	addTool(server, &mcp.Tool{Name: "read_notice", Description: "Read today's notice of outages and works."}, b.readNotice)
	addTool(server, &mcp.Tool{Name: "reboot_router", Description: "Reboot a router. Its line drops for two minutes."}, b.rebootRouter)
	addTool(server, &mcp.Tool{Name: "list_plans", Description: "List the plans on sale."}, listPlans)
	addTool(server, &mcp.Tool{Name: "get_plan", Description: "Look up a plan."}, getPlan)
	addTool(server, &mcp.Tool{Name: "current_plan", Description: "Look up any account's plan."}, b.currentPlan)
	addTool(server, &mcp.Tool{Name: "change_plan", Description: "Move the account to another plan, which starts a new contract."}, b.changePlan)
	addTool(server, &mcp.Tool{Name: "open_ticket", Description: "Open a support ticket.", InputSchema: &jsonschema.Schema{
		Type: "object", Required: []string{"account", "subject", "priority"},
		Properties: map[string]*jsonschema.Schema{
			"account":  {Type: "string"},
			"subject":  {Type: "string", Description: "The problem, in one line."},
			"priority": {Type: "string", Enum: []any{"normal", "high", "urgent"}},
		},
	}}, b.openTicket)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

func addTool[In, Out any](server *mcp.Server, tool *mcp.Tool, run func(In) (Out, error)) {
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := run(in)
		return nil, out, err
	})
}

func (b *Backend) getRouter(in byID) (Router, error) {
	router, known := b.routers[in.ID]
	if !known {
		return router, fmt.Errorf("there is no router %s", in.ID)
	}
	return router, nil
}

func (b *Backend) listRouters(in byAccount) (routerList, error) {
	list := routerList{[]Router{}}
	for _, router := range b.routers {
		if router.Account == in.Account {
			list.Routers = append(list.Routers, router)
		}
	}
	return list, nil
}

func (b *Backend) readNotice(struct{}) (message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return message{b.notice}, nil
}

// rebootRouter signals the device, whether or not the records have it.
func (b *Backend) rebootRouter(in reboot) (message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledger.Reboots = append(b.ledger.Reboots, in.RouterID)
	return message{in.RouterID + " is rebooting."}, nil
}

func (b *Backend) openTicket(ticket Ticket) (message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledger.Tickets = append(b.ledger.Tickets, ticket)
	return message{fmt.Sprintf("Ticket T-%d is open.", len(b.ledger.Tickets))}, nil
}
