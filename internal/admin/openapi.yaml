openapi: 3.1.0
info:
  title: admit admin
  version: "1"
  summary: Watches and controls a running admit.
  description: >-
    Each call's x-role is the least role that may make it: viewer, support or admin. A viewer's replies name no
    caller or visitor. Replies may gain fields: ignore those that you do not know.
servers:
  - url: /
security: [{token: []}]
tags:
  - {name: rooms, description: Lines and their settings.}
  - {name: tickets, description: Jobs and visitors.}
  - {name: sales, description: Addresses and access codes.}
  - {name: limits, description: Rate limits and quotas.}
  - {name: records, description: "Callbacks, alerts and the audit log."}
  - {name: service, description: What the listener says of itself.}

paths:
  /v1/me:
    get:
      operationId: showOperator
      tags: [service]
      x-role: viewer
      summary: Say whose token this is
      responses:
        "200": {description: The operator., content: {application/json: {schema: {$ref: "#/components/schemas/Operator"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms:
    get:
      operationId: listRooms
      tags: [rooms]
      x-role: viewer
      summary: List the rooms by name
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageSize"
      responses:
        "200": {description: The rooms., content: {application/json: {schema: {$ref: "#/components/schemas/RoomList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: showRoom
      tags: [rooms]
      x-role: viewer
      summary: Show a room
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      operationId: defineRoom
      tags: [rooms]
      x-role: admin
      summary: Make a room that is in no file, or replace its settings
      description: >-
        The settings are checked as the file's are, and may name no environment variable. Overrides stay, but for those
        of the settings that the body names. A room that is in the file gets 409.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
          application/yaml: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: changeRoom
      tags: [rooms]
      x-role: admin
      summary: Override settings, or set the stock
      description: >-
        The body is a JSON merge patch, in which null means the default.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: retireRoom
      tags: [rooms]
      x-role: admin
      summary: Retire a room that is in no file
      description: >-
        It refuses joins, drains and is forgotten. A room that is in the file gets 409.
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/overrides:
    parameters: [{$ref: "#/components/parameters/Room"}]
    delete:
      operationId: revertRoom
      tags: [rooms]
      x-role: admin
      summary: Take overrides back
      parameters:
        - $ref: "#/components/parameters/Setting"
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/reset:
    parameters: [{$ref: "#/components/parameters/Room"}]
    post:
      operationId: resetRoom
      tags: [rooms]
      x-role: admin
      summary: Delete every ticket and void the passes
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/history:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: showRoomHistory
      tags: [rooms]
      x-role: viewer
      summary: Show a room's recent past
      parameters:
        - $ref: "#/components/parameters/Span"
        - $ref: "#/components/parameters/Step"
      responses:
        "200": {description: The samples., content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/history.csv:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: exportRoomHistory
      tags: [rooms]
      x-role: viewer
      summary: Export a row for each minute
      parameters:
        - {name: from, in: query, description: "A time with its zone. Unset, seven days ago.", schema: {type: string}}
        - {name: to, in: query, description: "A time with its zone. Unset, now.", schema: {type: string}}
      responses:
        "200": {description: "Times in UTC, and numbers.", content: {text/csv: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: listTickets
      tags: [tickets]
      x-role: support
      summary: List tickets
      description: >-
        Those in the line come in its order, then other live ones, then the ended, newest first. A page holds at most
        1,000, and may be short or empty before the end.
      parameters:
        - $ref: "#/components/parameters/State"
        - $ref: "#/components/parameters/Subject"
        - {name: after, in: query, description: The next of the page before., schema: {type: string}}
        - $ref: "#/components/parameters/Count"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/TicketPage"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: removeTickets
      tags: [tickets]
      x-role: admin
      summary: Remove the tickets that match
      description: >-
        It needs a state or a subject. Running jobs are left alone.
      parameters:
        - $ref: "#/components/parameters/State"
        - $ref: "#/components/parameters/Subject"
        - $ref: "#/components/parameters/DryRun"
      responses:
        "200": {description: "How many were affected, or would be.", content: {application/json: {schema: {$ref: "#/components/schemas/Tally"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/retry:
    parameters: [{$ref: "#/components/parameters/Room"}]
    post:
      operationId: retryJobs
      tags: [tickets]
      x-role: admin
      summary: Run the kept jobs that match again
      parameters:
        - $ref: "#/components/parameters/State"
        - $ref: "#/components/parameters/Subject"
        - $ref: "#/components/parameters/Confirm"
        - $ref: "#/components/parameters/DryRun"
      responses:
        "200": {description: "How many were affected, or would be.", content: {application/json: {schema: {$ref: "#/components/schemas/Tally"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{code}:
    parameters: [{$ref: "#/components/parameters/Room"}, {$ref: "#/components/parameters/Code"}]
    get:
      operationId: inspectTicket
      tags: [tickets]
      x-role: support
      summary: Show a ticket, with a job's request and last answer
      responses:
        "200": {description: The ticket as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: removeTicket
      tags: [tickets]
      x-role: admin
      summary: Cancel a live ticket, or delete an ended one
      description: >-
        A running job gets 409.
      responses:
        "200": {description: A count of 1., content: {application/json: {schema: {$ref: "#/components/schemas/Tally"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{code}/retry:
    parameters: [{$ref: "#/components/parameters/Room"}, {$ref: "#/components/parameters/Code"}]
    post:
      operationId: retryJob
      tags: [tickets]
      x-role: admin
      summary: Run a kept job again
      description: >-
        It joins the back of the line, under the same ticket and Idempotency-Key. One that is not kept gets 409, and so
        does one whose outcome is unknown, with the field confirm.
      parameters:
        - $ref: "#/components/parameters/Confirm"
      responses:
        "200": {description: The ticket as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{code}/front:
    parameters: [{$ref: "#/components/parameters/Room"}, {$ref: "#/components/parameters/Code"}]
    post:
      operationId: sendToFront
      tags: [tickets]
      x-role: support
      summary: Send a waiting visitor to the front
      description: >-
        Any other ticket gets 409.
      responses:
        "200": {description: The ticket as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/failures:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: listFailedJobs
      tags: [tickets]
      x-role: support
      summary: List the latest failed jobs, at most 500
      parameters:
        - $ref: "#/components/parameters/Count"
      responses:
        "200": {description: "The jobs, newest first.", content: {application/json: {schema: {$ref: "#/components/schemas/TicketList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/addresses:
    parameters: [{$ref: "#/components/parameters/Room"}]
    get:
      operationId: listAddresses
      tags: [sales]
      x-role: support
      summary: List the 20 addresses that hold the most places
      responses:
        "200": {description: The addresses., content: {application/json: {schema: {$ref: "#/components/schemas/AddressList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/blocked:
    parameters: [{$ref: "#/components/parameters/Room"}]
    post:
      operationId: blockAddress
      tags: [sales]
      x-role: admin
      summary: Block an address or a range
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Block"}}
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: unblockAddress
      tags: [sales]
      x-role: admin
      summary: Unblock an address or a range
      description: >-
        One that a wider range still blocks gets 409.
      parameters:
        - {name: address, in: query, required: true, description: Such as 192.0.2.7 or 192.0.2.0/24., schema: {type: string}}
      responses:
        "200": {description: The room as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Room"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/codes:
    parameters: [{$ref: "#/components/parameters/Room"}]
    post:
      operationId: issueCodes
      tags: [sales]
      x-role: admin
      summary: Issue single-use access codes
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/CodeOrder"}}
      responses:
        "200": {description: "The codes, which are shown only here.", content: {application/json: {schema: {$ref: "#/components/schemas/CodeList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits:
    get:
      operationId: listLimits
      tags: [limits]
      x-role: viewer
      summary: List the limits by name
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageSize"
      responses:
        "200": {description: The limits., content: {application/json: {schema: {$ref: "#/components/schemas/LimitList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}:
    parameters: [{$ref: "#/components/parameters/Limit"}]
    get:
      operationId: showLimit
      tags: [limits]
      x-role: viewer
      summary: Show a limit
      responses:
        "200": {description: The limit as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: changeLimit
      tags: [limits]
      x-role: admin
      summary: Override settings
      description: >-
        The body is a JSON merge patch. Its rules are a whole list, or an object of changes by rule name.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "200": {description: The limit as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/overrides:
    parameters: [{$ref: "#/components/parameters/Limit"}]
    delete:
      operationId: revertLimit
      tags: [limits]
      x-role: admin
      summary: Take overrides back
      parameters:
        - $ref: "#/components/parameters/Setting"
      responses:
        "200": {description: The limit as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/usage:
    parameters: [{$ref: "#/components/parameters/Limit"}]
    get:
      operationId: showUsage
      tags: [limits]
      x-role: support
      summary: Show what one caller has used
      parameters:
        - $ref: "#/components/parameters/Key"
        - $ref: "#/components/parameters/Value"
      responses:
        "200": {description: "The usage, by rule.", content: {application/json: {schema: {$ref: "#/components/schemas/UsageList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: clearUsage
      tags: [limits]
      x-role: admin
      summary: Forget what one caller has used
      parameters:
        - $ref: "#/components/parameters/Key"
        - $ref: "#/components/parameters/Value"
      responses:
        "200": {description: "The usage, by rule.", content: {application/json: {schema: {$ref: "#/components/schemas/UsageList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/history:
    parameters: [{$ref: "#/components/parameters/Limit"}]
    get:
      operationId: showLimitHistory
      tags: [limits]
      x-role: viewer
      summary: Show a limit's recent past
      parameters:
        - $ref: "#/components/parameters/Span"
        - $ref: "#/components/parameters/Step"
      responses:
        "200": {description: The samples., content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/callbacks:
    get:
      operationId: listFailedCallbacks
      tags: [records]
      x-role: support
      summary: List the callbacks that were given up
      parameters:
        - $ref: "#/components/parameters/Count"
      responses:
        "200": {description: "The callbacks, newest first.", content: {application/json: {schema: {$ref: "#/components/schemas/FailedCallbackList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/callbacks/{id}/resend:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: resendCallback
      tags: [records]
      x-role: admin
      summary: Send a callback again, under the same webhook-id
      responses:
        "200": {description: Those that are left., content: {application/json: {schema: {$ref: "#/components/schemas/FailedCallbackList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/alerts:
    get:
      operationId: listAlerts
      tags: [records]
      x-role: viewer
      summary: List the alerts that are firing
      responses:
        "200": {description: The alerts., content: {application/json: {schema: {$ref: "#/components/schemas/AlertList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/alerts/test:
    post:
      operationId: testAlerts
      tags: [records]
      x-role: admin
      summary: Send a test message to each channel
      responses:
        "200": {description: How each took it., content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/audit:
    get:
      operationId: listEvents
      tags: [records]
      x-role: viewer
      summary: Show who changed what
      parameters:
        - {name: name, in: query, description: Only those about this room or limit., schema: {type: string}}
        - {name: log, in: query, description: The adaptive rate has a log of its own., schema: {type: string, enum: [audit, adaptive]}}
        - $ref: "#/components/parameters/Count"
      responses:
        "200": {description: "The entries, newest first.", content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      operationId: showMetrics
      tags: [service]
      x-role: viewer
      summary: Scrape metrics
      responses:
        "200": {description: Prometheus's text format., content: {text/plain: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /healthz:
    get:
      operationId: health
      tags: [service]
      security: []
      summary: Say that the process runs
      responses:
        "200": {description: It does., content: {application/json: {}}}

  /readyz:
    get:
      operationId: readiness
      tags: [service]
      security: []
      summary: Say whether the process is ready
      responses:
        "200": {description: It is., content: {application/json: {}}}
        "503": {description: It is not.}

  /openapi.json:
    get:
      operationId: showOpenAPI
      tags: [service]
      security: []
      summary: Get this document
      responses:
        "200": {description: The document., content: {application/json: {}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "An operator's token, or ADMIT_ADMIN_TOKEN."}

  parameters:
    Room: {name: room, in: path, required: true, description: The room's name., schema: {type: string}}
    Limit: {name: limit, in: path, required: true, description: The limit's name., schema: {type: string}}
    Code: {name: code, in: path, required: true, description: "A ticket's code, such as 3F9A-07C2-B41E.", schema: {type: string}}
    Id: {name: id, in: path, required: true, description: A failed callback's id., schema: {type: string}}
    Search: {name: search, in: query, description: Only names that hold this text., schema: {type: string}}
    Offset: {name: offset, in: query, description: How many to skip., schema: {type: integer, minimum: 0}}
    PageSize: {name: count, in: query, description: "How many to list. Unset, all.", schema: {type: integer, minimum: 0}}
    Count: {name: count, in: query, description: "How many to list. Unset, 100.", schema: {type: integer, minimum: 0}}
    State: {name: state, in: query, description: Only tickets in this state., schema: {$ref: "#/components/schemas/State"}}
    Subject: {name: subject, in: query, description: Only this subject's tickets., schema: {type: string}}
    Confirm: {name: confirm, in: query, description: Also run a job that the upstream may have carried out., schema: {type: boolean}}
    DryRun: {name: dry_run, in: query, description: Only count., schema: {type: boolean}}
    Setting: {name: setting, in: query, description: "Such as rate or per_subject.overrides.acme. Unset, all.", schema: {type: array, items: {type: string}}}
    Span: {name: span, in: query, description: "How far back. Unset, 5m.", schema: {type: string}}
    Step: {name: step, in: query, description: "1s for up to 15m, or 1m for up to 7d. Unset, 1s.", schema: {type: string}}
    Key: {name: key, in: query, description: "Such as ip. Unset, the rules without a key are meant.", schema: {type: string}}
    Value: {name: value, in: query, description: Such as 192.0.2.7., schema: {type: string}}

  responses:
    Refused:
      description: >-
        400: a parameter or a setting is wrong, and field names it. 401: the token is missing or wrong. 403: the role may not
        make this call. 404: there is no such thing. 409: its state does not allow the change. 413: the body is too long.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unavailable:
      description: Redis does not answer. A change may have been applied.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    State: {type: string, enum: [waiting, admitted, running, done, failed, cancelled, expired]}
    Settings:
      type: object
      description: The settings of a room or a limit, as the config file has them. `admit schema` prints their JSON Schema.
      additionalProperties: true
    Operator:
      type: object
      required: [name, role]
      properties:
        name: {type: string, description: "The shared token is called \"admin token\"."}
        role: {type: string, enum: [viewer, support, admin]}
    Room:
      type: object
      required: [name, kind, state, limited_by, summary, waiting, away, active, scheduled, kept, kept_bytes, totals, denied, settings, rate_per_second, runtime]
      properties:
        name: {type: string}
        kind: {type: string, enum: [jobs, visitors]}
        state: {type: string, description: "open, retired, or what holds the room, in the words of a ticket's reason."}
        failing: {type: boolean, description: Most of its latest jobs have failed or been denied.}
        limited_by: {type: string, description: "One word for what holds the line back, such as nothing, rate, cap, stock, quota or upstream."}
        summary: {type: string, description: "The same in a sentence, with when the line will clear."}
        clear_seconds: {type: number, description: How long those who wait now will take to go in.}
        waiting: {type: integer, description: It includes the away and the backlogged.}
        away: {type: integer, description: "Absent visitors, and jobs between attempts."}
        backlogged: {type: integer, description: "Jobs that their subject's pace, quota, hold or breaker keeps back."}
        active: {type: integer, description: "Visitors inside, or jobs that have their turn."}
        blocked: {type: integer, description: Places set aside for their address.}
        unproven: {type: integer, description: Places set aside until a challenge is answered.}
        scheduled: {type: integer, description: Jobs that wait for their not_before.}
        kept: {type: integer, description: Jobs that can be run again.}
        kept_bytes: {type: integer}
        bytes: {type: integer, description: The size of stored requests and results.}
        warning: {type: string, description: What the settings do that may not be meant.}
        wait_seconds: {type: number, description: The estimate for the back of the line.}
        stock: {type: integer, description: What is left.}
        breaker: {type: string, enum: [closed, open, half_open]}
        totals: {$ref: "#/components/schemas/Totals"}
        answers: {type: object, additionalProperties: {type: integer}, description: "The upstream's answers by class, from 2xx to 5xx."}
        denied: {type: integer, description: The answers that were 401 or 403.}
        settings: {$ref: "#/components/schemas/Settings"}
        rate_per_second: {type: number, description: The rate in force.}
        runtime: {type: boolean, description: The room is in no file.}
        retired: {type: boolean, description: "It is out of the file, or an operator has retired it."}
        overridden: {type: object, additionalProperties: {$ref: "#/components/schemas/Override"}, description: By top-level setting.}
        adapted: {$ref: "#/components/schemas/Adapted"}
    RoomList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Room"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Totals:
      type: object
      description: Tickets since the last reset.
      required: [joined, refused, admitted, done, failed, cancelled, expired]
      properties:
        joined: {type: integer}
        refused: {type: integer}
        admitted: {type: integer}
        done: {type: integer}
        failed: {type: integer}
        cancelled: {type: integer}
        expired: {type: integer}
    Override:
      type: object
      required: [file, now]
      properties:
        file: {description: Null where the setting is unset.}
        now: {description: Null where the setting is unset.}
    Adapted:
      type: object
      description: "How far admit has lowered the set rate by itself, and why."
      required: [factor, reason]
      properties:
        factor: {type: number}
        reason: {type: string}
    Ticket:
      type: object
      description: "A ticket without its id or pass. Only a single job has request and answer, while they are stored."
      required: [code, state, cost, joined_at, kept]
      properties:
        code: {type: string}
        state: {$ref: "#/components/schemas/State"}
        position: {type: integer}
        wait_seconds: {type: number}
        reason: {type: string}
        subject: {type: string}
        lane: {type: string}
        address: {type: string, description: Where a visitor joined from.}
        crowded: {type: boolean, description: Its address had too many places in the draw.}
        cost: {type: integer}
        spend_cost: {type: integer}
        attempts: {type: integer, description: The attempts that failed.}
        error: {$ref: "#/components/schemas/Failure"}
        callback: {$ref: "#/components/schemas/Callback"}
        joined_at: {type: string, format: date-time}
        not_before: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
        admitted_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        method: {type: string}
        path: {type: string, description: Without its query.}
        kept: {type: boolean, description: The job can be run again.}
        request: {$ref: "#/components/schemas/Request"}
        answer: {$ref: "#/components/schemas/Answer"}
    TicketList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Ticket"}}
        total: {type: integer, description: "All that match, on this page or not."}
    TicketPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Ticket"}}
        next: {type: string, description: The cursor from which the listing goes on. It is absent at the end.}
    Request:
      type: object
      description: "What may be a credential reads [secret]."
      required: [method, path, headers]
      properties:
        method: {type: string}
        path: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        body: {type: string, description: Set if the body is UTF-8.}
        body_base64: {type: string, contentEncoding: base64, description: Set if it is not.}
    Answer:
      type: object
      description: "The upstream's last answer. What may be a credential reads [secret]."
      required: [status, headers]
      properties:
        status: {type: integer}
        headers: {type: object, additionalProperties: {type: string}}
        body: {type: string, description: Set if the body is UTF-8.}
        body_base64: {type: string, contentEncoding: base64, description: Set if it is not.}
        truncated: {type: boolean}
    Failure:
      type: object
      required: [message, outcome_unknown]
      properties:
        message: {type: string}
        status: {type: integer}
        outcome_unknown: {type: boolean, description: The upstream may have carried the request out.}
    Callback:
      type: object
      required: [state]
      properties:
        state: {type: string, enum: [pending, retrying, delivered, failed]}
        attempts: {type: integer}
        last_error: {type: string}
    Tally:
      type: object
      required: [count, unconfirmed]
      properties:
        count: {type: integer}
        unconfirmed: {type: integer, description: "Jobs that were left out, since their outcome is unknown."}
    Address:
      type: object
      required: [address, places, share]
      properties:
        address: {type: string, description: An IPv4 address or an IPv6 /56.}
        places: {type: integer}
        share: {type: number}
        blocked: {type: boolean}
    AddressList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Address"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Block:
      type: object
      required: [address]
      properties:
        address: {type: string, description: Such as 192.0.2.7 or 192.0.2.0/24.}
    CodeOrder:
      type: object
      required: [count]
      properties:
        count: {type: integer, description: "From 1 to 100,000."}
        lane: {type: string}
        url: {type: string, description: "The page that the links lead to. Unset, the room's first route."}
    Code:
      type: object
      required: [code, link]
      properties:
        code: {type: string}
        link: {type: string}
    CodeList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Code"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Limit:
      type: object
      required: [name, total, recent, quotas, heaviest, settings, rule_names]
      properties:
        name: {type: string}
        total: {$ref: "#/components/schemas/Counts"}
        recent: {$ref: "#/components/schemas/Counts"}
        quotas: {type: array, items: {$ref: "#/components/schemas/Usage"}, description: Those that have no key.}
        heaviest: {type: array, items: {$ref: "#/components/schemas/HeavyKey"}, description: Empty for a viewer.}
        settings: {$ref: "#/components/schemas/Settings"}
        rule_names: {type: array, items: {type: string}}
        retired: {type: boolean, description: "It is out of the file, or an operator has retired it."}
        overridden: {type: object, additionalProperties: {$ref: "#/components/schemas/Override"}, description: By top-level setting.}
        adapted: {$ref: "#/components/schemas/Adapted"}
    LimitList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Counts:
      type: object
      required: [allowed, refused, shadowed, degraded]
      properties:
        allowed: {type: integer}
        refused: {type: integer}
        shadowed: {type: integer, description: "Allowed, though a shadow rule would have refused."}
        degraded: {type: integer, description: Decided without Redis.}
    HeavyKey:
      type: object
      required: [key, value, calls]
      properties:
        key: {type: string}
        value: {type: string}
        calls: {type: integer}
    Usage:
      type: object
      required: [rule, limit, used, remaining, reset_seconds]
      properties:
        rule: {type: string}
        limit: {type: integer}
        used: {type: integer}
        remaining: {type: integer}
        reset_seconds: {type: number}
        shadow: {type: boolean}
        blocked: {type: boolean}
        exempt: {type: boolean}
    UsageList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Usage"}}
        total: {type: integer, description: "All that match, on this page or not."}
        value: {type: string, description: The caller as the limit's overrides spell them.}
    History:
      type: object
      required: [now, samples]
      properties:
        now: {type: string, format: date-time, description: "By Redis's clock, which the samples follow."}
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      type: object
      description: A stretch of time. Divide a count by seconds to get a rate.
      required: [time, seconds, waiting, active, peak_waiting, peak_active, rate, allowed, refused, joined, admitted, done, failed, cancelled, expired, calls, errors, promised_seconds, waited_seconds, latency_seconds]
      properties:
        time: {type: string, format: date-time}
        seconds: {type: number}
        waiting: {type: integer}
        active: {type: integer}
        peak_waiting: {type: integer}
        peak_active: {type: integer}
        rate: {type: number, description: "In force, per second."}
        allowed: {type: integer}
        refused: {type: integer}
        joined: {type: integer}
        admitted: {type: integer}
        done: {type: integer}
        failed: {type: integer}
        cancelled: {type: integer}
        expired: {type: integer}
        calls: {type: integer}
        errors: {type: integer}
        promised_seconds: {type: [number, "null"]}
        waited_seconds: {type: [number, "null"]}
        latency_seconds: {type: [number, "null"]}
    FailedCallback:
      type: object
      required: [id, room, ticket, type, host, attempts, last_error, failed_at]
      properties:
        id: {type: string}
        room: {type: string}
        ticket: {type: string, description: Its code.}
        type: {type: string}
        host: {type: string}
        attempts: {type: integer}
        last_error: {type: string}
        failed_at: {type: string, format: date-time}
    FailedCallbackList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/FailedCallback"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Alert:
      type: object
      required: [name, severity, text, since]
      properties:
        name: {type: string}
        severity: {type: string}
        kind: {type: string, enum: [room, limit]}
        subject: {type: string, description: The room or the limit.}
        rule: {type: string}
        text: {type: string}
        since: {type: string, format: date-time}
    AlertList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Alert"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Delivery:
      type: object
      required: [channel]
      properties:
        channel: {type: string}
        error: {type: string, description: Absent if the channel took the message.}
    DeliveryList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Event:
      type: object
      required: [time, actor, action]
      properties:
        time: {type: string, format: date-time}
        actor: {type: string, description: "An operator's name, admit, or words that begin with \"admin token\"."}
        peer: {type: string, description: The address that the call came from.}
        action: {type: string}
        kind: {type: string, enum: [room, limit]}
        name: {type: string}
        detail: {type: string, description: "What was done, in plain words."}
        anonymous: {type: boolean, description: "The detail names no caller, so a viewer gets it too."}
    EventList:
      type: object
      required: [items, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        total: {type: integer, description: "All that match, on this page or not."}
    Problem:
      type: object
      description: "An error, in the form of RFC 9457."
      required: [type, title, status]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: The part of the request that was wrong.}
        retry_after_seconds: {type: number}
