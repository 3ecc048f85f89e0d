package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"admit/internal/admin"
	"admit/internal/app"
	"admit/internal/config"
)

// operatorCommands write a config, and are the admin API from a shell.
type operatorCommands struct {
	Init   initCommand   `cmd:"" help:"Write a commented starter config."`
	Schema schemaCommand `cmd:"" help:"Print the config's JSON Schema, for editors."`

	Rooms  roomsCommand  `cmd:"" group:"Rooms" help:"List the rooms, or show one."`
	Set    setCommand    `cmd:"" group:"Rooms" help:"Override settings of a room or a limit, or set the stock."`
	Revert revertCommand `cmd:"" group:"Rooms" help:"Give overridden settings back to the file."`
	Pause  switchCommand `cmd:"" group:"Rooms" help:"Stop a room's turns. People can still join."`
	Resume switchCommand `cmd:"" group:"Rooms" help:"End a pause, and any hold that the upstream has asked for."`
	Close  switchCommand `cmd:"" group:"Rooms" help:"Refuse joins. Waiting visitors lose their places; waiting jobs still run."`
	Reopen switchCommand `cmd:"" group:"Rooms" help:"Take joins again, also after closes_at."`
	Reset  resetCommand  `cmd:"" group:"Rooms" help:"Delete a room's tickets and void its passes."`
	Create createCommand `cmd:"" group:"Rooms" help:"Make a room that is in no file, or replace its settings."`
	Retire retireCommand `cmd:"" group:"Rooms" help:"Have such a room refuse joins, drain and be forgotten."`
	Pace   paceCommand   `cmd:"" group:"Rooms" help:"Give one subject a pace of its own."`
	Export exportCommand `cmd:"" group:"Rooms" help:"Print a room's history by the minute, as CSV."`

	Tickets  ticketsCommand  `cmd:"" group:"Tickets" help:"List a room's tickets, by state and subject."`
	Ticket   ticketCommand   `cmd:"" group:"Tickets" help:"Find a ticket by its code, with a job's request and last answer."`
	Failures failuresCommand `cmd:"" group:"Tickets" help:"List a room's failed jobs."`
	Retry    retryCommand    `cmd:"" group:"Tickets" help:"Run jobs that failed or expired again."`
	Remove   removeCommand   `cmd:"" group:"Tickets" help:"Cancel live tickets, or delete ended ones."`
	Front    frontCommand    `cmd:"" group:"Tickets" help:"Send a waiting visitor to the front of the line."`

	Addresses addressesCommand `cmd:"" group:"Sales" help:"List the addresses that hold the most places."`
	Block     blockCommand     `cmd:"" group:"Sales" help:"Set an address's places aside, and end its visits."`
	Unblock   unblockCommand   `cmd:"" group:"Sales" help:"Give an address its places back."`
	Codes     codesCommand     `cmd:"" group:"Sales" help:"Print single-use access codes, with their links."`

	Limits   limitsCommand   `cmd:"" group:"Limits" help:"List the limits, or show one."`
	Usage    usageCommand    `cmd:"" group:"Limits" help:"Show or clear what one caller has used."`
	Override overrideCommand `cmd:"" group:"Limits" help:"Block or exempt one caller, or give them an allowance of their own."`

	Callbacks callbacksCommand `cmd:"" group:"Records" help:"List the callbacks that were given up."`
	Resend    resendCommand    `cmd:"" group:"Records" help:"Send a failed callback again."`
	Alerts    alertsCommand    `cmd:"" group:"Records" help:"List the alerts that are firing, or test the channels."`
	Whoami    whoamiCommand    `cmd:"" group:"Records" help:"Show whose token is in use, and its role."`
	Audit     auditCommand     `cmd:"" group:"Records" help:"Show who changed what."`
}

// remote is the flags with which a command reaches the admin listener.
type remote struct {
	Admin   string `placeholder:"URL" env:"ADMIT_ADMIN,ADMIT_ADMIN_LISTEN" default:"http://127.0.0.1:8081" help:"The admin listener; ${default} by default."`
	DataDir string `placeholder:"DIR" env:"ADMIT_DATA_DIR" default:"admit-data" help:"Where to find the token if ADMIT_ADMIN_TOKEN is unset; ${default} by default."`
	Actor   string `placeholder:"NAME" env:"ADMIT_ACTOR,USER" help:"The name to claim in the audit log, with the shared admin token."`
	JSON    bool   `env:"ADMIT_JSON" help:"Print the API's JSON instead of a table."`
}

func (r *remote) do(ctx context.Context, method, path string, body any) ([]byte, error) {
	token := app.SecretsFromEnv().AdminToken
	if token == "" {
		file := app.SecretFile(r.DataDir, app.AdminTokenVariable)
		stored, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is not set, and there is no %s; set it, or name the server's folder with --data-dir", app.AdminTokenVariable, file)
		} else if err != nil {
			return nil, err
		}
		token = strings.TrimSpace(string(stored))
	}
	if values := config.Secret(token).Values(); len(values) > 0 {
		token = values[0]
	}
	base := r.Admin
	if strings.HasPrefix(base, ":") {
		base = "127.0.0.1" + base
	}
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	return admin.Client{URL: base, Token: token, Actor: r.Actor}.Do(ctx, method, "/v1"+path, body)
}

// ask makes a call and prints its reply: as JSON if that is wanted, and otherwise through show.
func ask[Reply any](ctx context.Context, r *remote, method, path string, body any, show func(Reply)) error {
	_, err := fetch(ctx, r, method, path, body, show)
	return err
}

// fetch is ask for a command that goes on to judge the reply.
func fetch[Reply any](ctx context.Context, r *remote, method, path string, body any, show func(Reply)) (reply Reply, err error) {
	text, err := r.do(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(text, &reply); err != nil {
		return reply, fmt.Errorf("the reply cannot be read; is that admit's admin listener? %w", err)
	}
	if !r.JSON {
		show(reply)
		return reply, nil
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return reply, out.Encode(json.RawMessage(text))
}

func roomPath(name string) string  { return "/rooms/" + url.PathEscape(name) }
func limitPath(name string) string { return "/limits/" + url.PathEscape(name) }
