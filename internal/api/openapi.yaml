openapi: 3.1.0
info:
  title: admit
  version: "1"
  summary: Makes callers wait instead of rejecting them.
  description: >-
    Under a room's rate a caller goes straight in. Over it, the caller gets a ticket with a position
    and an estimated wait. Replies may gain fields: ignore those that you do not know.
servers:
  - url: /
tags:
  - {name: tickets, description: Places in a room.}
  - {name: limits, description: Rate limits and quotas.}
  - {name: service, description: What the listener says of itself.}

paths:
  /v1/rooms/{room}/tickets:
    parameters:
      - $ref: "#/components/parameters/Room"
    post:
      operationId: join
      tags: [tickets]
      summary: Take a turn, or a place in the line
      description: A public room needs no key, unless the body has any field.
      security: [{apiKey: []}, {}]
      parameters:
        - $ref: "#/components/parameters/Prefer"
        - name: Idempotency-Key
          in: header
          description: >-
            1 to 255 printable ASCII characters, bare or quoted. A repeat with the same API key, room and subject gets
            the same ticket, for as long as that is kept. It is ignored without an API key.
          schema: {type: string}
        - $ref: "#/components/parameters/Traceparent"
        - $ref: "#/components/parameters/Tracestate"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Join"}
      responses:
        "200":
          description: The ticket has had its turn or, after a wait, is settled.
          headers:
            Location: {$ref: "#/components/headers/Location"}
            Idempotent-Replayed: {$ref: "#/components/headers/Idempotent-Replayed"}
            Preference-Applied: {$ref: "#/components/headers/Preference-Applied"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "202":
          description: The ticket is in the line, or the preferred wait was not enough.
          headers:
            Location: {$ref: "#/components/headers/Location"}
            Retry-After:
              description: Seconds until the next poll.
              required: true
              schema: {type: integer}
            Idempotent-Replayed: {$ref: "#/components/headers/Idempotent-Replayed"}
            Preference-Applied: {$ref: "#/components/headers/Preference-Applied"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoKey"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422":
          description: The Idempotency-Key has been used for a different request.
          content: &problem
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "403": {description: "The room or the subject is not the API key's, the address is blocked, or the subject has had all its visits.", content: *problem}
        "429": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
      callbacks:
        ticketEvent:
          "{$request.body#/callback_url}":
            post:
              summary: A ticket has ended, or a visitor has been admitted
              description: Signed as Standard Webhooks says. It arrives at least once, and is tried for a day.
              security: []
              parameters:
                - {name: webhook-id, in: header, required: true, description: The same on every attempt., schema: {type: string}}
                - {name: traceparent, in: header, description: That of the join., schema: {type: string}}
                - {name: webhook-timestamp, in: header, required: true, description: Unix seconds of this attempt., schema: {type: integer}}
                - {name: webhook-signature, in: header, required: true, description: "One v1 signature for each secret, separated by spaces.", schema: {type: string}}
              requestBody:
                required: true
                content:
                  application/json:
                    schema: {$ref: "#/components/schemas/Event"}
              responses:
                2XX: {description: Delivered.}
                "410": {description: The callback is given up at once.}
                default: {description: "It is tried again, no sooner than Retry-After says. A redirect is not followed."}

  /v1/rooms/{room}/batch:
    parameters:
      - $ref: "#/components/parameters/Room"
    post:
      operationId: joinBatch
      tags: [tickets]
      summary: Join many times in one call
      description: The items line up in their order. One that fails does not fail the others.
      security: [{apiKey: []}]
      parameters:
        - $ref: "#/components/parameters/Traceparent"
        - $ref: "#/components/parameters/Tracestate"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JoinBatch"}
      responses:
        "200":
          description: A ticket or a problem for each item, in their order. A ticket comes without its result.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TicketBatch"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoKey"}
        "403": {$ref: "#/components/responses/OutOfScope"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{id}:
    parameters:
      - $ref: "#/components/parameters/Room"
      - $ref: "#/components/parameters/Ticket"
    get:
      operationId: poll
      tags: [tickets]
      summary: Read a ticket
      description: A read keeps a visitor present. For an admitted one it takes up or renews the slot, and gives a fresh pass.
      security: []
      parameters:
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200":
          description: The ticket.
          headers:
            Preference-Applied: {$ref: "#/components/headers/Preference-Applied"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: cancel
      tags: [tickets]
      summary: Give up a place, or end a visit
      security: []
      responses:
        "200":
          description: The ticket, which is final.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "403": {description: "The ticket was taken without the key, and is in use from too many other networks.", content: *problem}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {description: The job is running., content: *problem}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{id}/answer:
    parameters:
      - $ref: "#/components/parameters/Room"
      - $ref: "#/components/parameters/Ticket"
    post:
      operationId: answer
      tags: [tickets]
      summary: Answer a ticket's challenge
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [answer], properties: {answer: {type: string}}}
      responses:
        "200":
          description: The ticket.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ticket"}
        "400": {$ref: "#/components/responses/Invalid"}
        "403": {description: "The answer is wrong, has been used, or is another ticket's.", content: *problem}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/rooms/{room}/tickets/{id}/ws:
    parameters:
      - $ref: "#/components/parameters/Room"
      - $ref: "#/components/parameters/Ticket"
    get:
      operationId: watch
      tags: [tickets]
      summary: Follow a ticket over a WebSocket
      description: >-
        Each text message is a Ticket: one at once, and one whenever it reads differently. The socket closes with
        1000 after a final state, 1001 when the server stops, and 4404 if the ticket has been forgotten.
      security: []
      responses:
        "101": {description: The socket is open.}
        "400": {$ref: "#/components/responses/Invalid"}
        "403": {description: The page's origin is not allowed., content: *problem}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/check:
    parameters:
      - $ref: "#/components/parameters/Limit"
    post:
      operationId: check
      tags: [limits]
      summary: Charge a call to all of a limit's rules, or to none
      security: [{apiKey: []}]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Check"}
      responses:
        "200":
          description: The call is allowed.
          headers:
            RateLimit: {$ref: "#/components/headers/RateLimit"}
            RateLimit-Policy: {$ref: "#/components/headers/RateLimit-Policy"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Verdict"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoKey"}
        "403": {$ref: "#/components/responses/OutOfScope"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/batch:
    parameters:
      - $ref: "#/components/parameters/Limit"
    post:
      operationId: checkBatch
      tags: [limits]
      summary: Check many calls in one
      description: The items are decided in their order. One that fails does not fail the others.
      security: [{apiKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CheckBatch"}
      responses:
        "200":
          description: A verdict or a problem for each item, in their order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/VerdictBatch"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoKey"}
        "403": {$ref: "#/components/responses/OutOfScope"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/limits/{limit}/refund:
    parameters:
      - $ref: "#/components/parameters/Limit"
    post:
      operationId: refund
      tags: [limits]
      summary: Give back some or all of a check's cost
      security: [{apiKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Refund"}
      responses:
        "200":
          description: The receipt is spent.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Refunded"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/NoKey"}
        "403": {$ref: "#/components/responses/OutOfScope"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /.well-known/jwks.json:
    get:
      operationId: passKeys
      tags: [service]
      summary: The public keys that verify passes
      security: []
      responses:
        "200":
          description: The keys in use, and the next one.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JWKS"}
  /admit.js:
    get:
      operationId: browserModule
      tags: [service]
      summary: The ES module with which a page waits for its turn
      security: []
      responses:
        "200": {description: The module., content: {text/javascript: {}}}
        "304": {description: It has not changed.}
  /openapi.json:
    get:
      operationId: describe
      tags: [service]
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/json: {}}}
  /healthz:
    get:
      operationId: health
      tags: [service]
      summary: Whether the process is alive
      security: []
      responses:
        "200": {description: It is.}
  /readyz:
    get:
      operationId: readiness
      tags: [service]
      summary: Whether the process should be sent traffic
      security: []
      responses:
        "200": {description: It should.}
        "503": {description: It should not.}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: "A value of ADMIT_API_KEY, or of one of api_keys."}

  parameters:
    Room: {name: room, in: path, required: true, schema: {type: string}}
    Limit: {name: limit, in: path, required: true, schema: {type: string}}
    Ticket:
      name: id
      in: path
      required: true
      description: The ticket's only credential.
      schema: {type: string, format: uuid}
    Traceparent:
      name: traceparent
      in: header
      description: W3C Trace Context, for the upstream and the callback. One that is not valid is ignored.
      schema: {type: string}
    Tracestate: {name: tracestate, in: header, description: It goes to the upstream with traceparent., schema: {type: string}}
    Prefer:
      name: Prefer
      in: header
      description: >-
        wait=N holds the reply for up to N seconds, and at most 120, until the ticket is settled:
        final, or an admitted visitor.
      schema: {type: string, examples: [wait=30]}

  headers:
    Location: {description: The ticket's path., required: true, schema: {type: string}}
    Idempotent-Replayed: {description: Present if the ticket is that of an earlier join., schema: {type: boolean}}
    Preference-Applied: {description: The wait that was honoured., schema: {type: string}}
    RateLimit: {description: What the tightest rule has left. The three X-RateLimit fields say the same., schema: {type: string}}
    RateLimit-Policy: {description: That rule's allowance., schema: {type: string}}

  responses:
    Invalid: {description: The request is wrong. field says where., content: *problem}
    NoKey: {description: The API key is missing or wrong., content: *problem}
    OutOfScope: {description: "The room, the limit or the subject is not the API key's.", content: *problem}
    NotFound: {description: "There is no such room, ticket or limit.", content: *problem}
    TooLarge: {description: The body is too long., content: *problem}
    Refused:
      description: A rule or a room's setting has refused the call. violated-policies names it.
      headers:
        Retry-After: {description: Seconds to wait. It is absent if waiting cannot help., schema: {type: integer}}
        RateLimit: {$ref: "#/components/headers/RateLimit"}
        RateLimit-Policy: {$ref: "#/components/headers/RateLimit-Policy"}
      content: *problem
    Unavailable:
      description: Redis is away, or the process is overloaded.
      headers:
        Retry-After: {description: Seconds to wait., required: true, schema: {type: integer}}
      content: *problem

  schemas:
    Join:
      type: object
      additionalProperties: false
      properties: &join
        subject: {type: string, maxLength: 256, description: Whom the ticket is for.}
        lane: {type: string, description: "One of the room's lanes. Left out, it is the lane named default."}
        cost: {type: integer, minimum: 1, maximum: 1000000, description: "How many turns the ticket counts as; 1 if left out."}
        spend_cost: {type: integer, minimum: 1, maximum: 1000000000, description: "What a job is charged to its room's spend; its cost if left out."}
        not_before: {type: string, format: date-time, description: A job waits aside until then.}
        deadline: {type: string, format: date-time, description: A job that has not been sent by then expires.}
        callback_url: {type: string, format: uri, maxLength: 2048}
        request: {$ref: "#/components/schemas/Request"}
    JoinBatch:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/BatchJoin"}}
    BatchJoin:
      type: object
      description: A join, with what a single one sends in headers.
      additionalProperties: false
      properties:
        <<: *join
        idempotency_key: {type: string, minLength: 1, maxLength: 255}
        traceparent: {type: string, description: In place of the batch's own.}
        tracestate: {type: string}
    Request:
      type: object
      description: What a job sends to its room's upstream.
      additionalProperties: false
      properties:
        method: {type: string, description: POST if left out.}
        path: {type: string, maxLength: 8192, description: "Added, with its query, to the upstream's URL."}
        headers: {type: object, additionalProperties: {type: string}}
        body: {description: "A string is sent as it is, and any other value but null as JSON."}
        body_base64: {type: string, contentEncoding: base64, description: "Bytes, in place of body."}
    TicketBatch:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            oneOf:
              - $ref: "#/components/schemas/Ticket"
              - $ref: "#/components/schemas/Problem"
    Ticket:
      type: object
      required: [id, room, state, url]
      properties:
        id: {type: string, format: uuid}
        room: {type: string}
        state: {type: string, enum: [waiting, admitted, running, done, failed, cancelled, expired]}
        position: {type: integer, minimum: 1}
        wait_seconds: {type: number, minimum: 0, description: Left out where no estimate can be made.}
        wait_range_seconds: {type: array, items: {type: number, minimum: 0}, minItems: 2, maxItems: 2}
        reason:
          type: string
          description: Why the ticket waits longer than its position suggests, or why it expired.
          enum: [early, paused, no_worker, sold_out, closed, upstream_down, upstream_busy, learning, quota, storage, retry, scheduled, per_subject, deadline, absent, challenge, blocked, too_long]
        poll_after_seconds: {type: number, exclusiveMinimum: 0, description: Left out once the ticket is final.}
        url: {type: string}
        message: {type: string, description: The operator's text for those who wait.}
        opens_at: {type: string, format: date-time}
        unlikely: {type: boolean, description: Stock will probably run out before this turn.}
        crowded: {type: boolean, description: "The place comes after the draw, since its address has too many in it."}
        challenge:
          type: object
          description: What a visitor who joined without the key has to answer.
          required: [type]
          properties:
            type: {type: string, enum: [pow, turnstile, hcaptcha, recaptcha]}
            salt: {type: string, description: "For pow: the answer is a text whose SHA-256, when it follows the salt, begins with enough zero bits."}
            bits: {type: integer}
            site_key: {type: string, description: "For the others: the answer is the token of the provider's widget."}
            script_url: {type: string}
        pass: {type: string, description: An admitted visitor's EdDSA JWT.}
        attempts: {type: integer, minimum: 1, description: A job's attempts that failed.}
        result: {$ref: "#/components/schemas/Result"}
        error: {$ref: "#/components/schemas/Failure"}
        callback: {$ref: "#/components/schemas/Delivery"}
        replayed: {type: boolean, description: "In a batch: the ticket is that of an earlier join."}
    Result:
      type: object
      description: The upstream's answer. A failed job has one if its status is in upstream.fail_on, or if it broke off.
      required: [status, headers]
      properties:
        status: {type: integer}
        headers: {type: object, additionalProperties: {type: string}}
        body: {type: string, description: Set if the answer is UTF-8.}
        body_base64: {type: string, contentEncoding: base64, description: Set if it is not.}
        truncated: {type: boolean, description: The body is only the start of the answer.}
    Failure:
      type: object
      required: [message, outcome_unknown]
      properties:
        message: {type: string}
        status: {type: integer, description: The upstream's last status.}
        outcome_unknown: {type: boolean, description: The upstream may have carried the request out.}
    Delivery:
      type: object
      description: How the ticket's latest callback is getting on.
      required: [state]
      properties:
        state: {type: string, enum: [pending, retrying, delivered, failed]}
        attempts: {type: integer, minimum: 1}
        last_error: {type: string}
    Event:
      type: object
      required: [type, timestamp, data]
      properties:
        type: {type: string, enum: [ticket.admitted, ticket.done, ticket.failed, ticket.cancelled, ticket.expired]}
        timestamp: {type: string, format: date-time, description: When the ticket entered the state.}
        data: {$ref: "#/components/schemas/Ticket"}
    Check:
      type: object
      additionalProperties: false
      properties:
        keys: {type: object, additionalProperties: {type: string}, description: A value for each key that the rules name.}
        cost: {type: integer, minimum: 0, description: "1 if left out; 0 only looks."}
        tier: {type: string}
        refundable: {type: boolean, description: Asks for a receipt.}
    CheckBatch:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Check"}}
        headers: {type: boolean, description: Asks for each item's RateLimit fields.}
    VerdictBatch:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            oneOf:
              - $ref: "#/components/schemas/Verdict"
              - $ref: "#/components/schemas/Problem"
    Verdict:
      type: object
      required: [allowed]
      properties:
        allowed: {type: boolean, const: true}
        remaining: {type: integer, minimum: 0, description: What the tightest rule has left.}
        delay_seconds: {type: number, minimum: 0, description: The pause that makes a leaky bucket's outflow even.}
        degraded: {type: boolean, description: Decided without Redis.}
        receipt: {type: string}
        headers: &limitHeaders
          type: object
          description: "In a batch that asks for them: the headers that a single check would get."
          additionalProperties: {type: string}
    Refund:
      type: object
      additionalProperties: false
      required: [receipt]
      properties:
        receipt: {type: string}
        amount: {type: integer, minimum: 0, description: The whole cost if left out.}
    Refunded:
      type: object
      required: [refunded]
      properties:
        refunded: {type: boolean, description: False if the receipt had been used already.}
    Problem:
      type: object
      description: An error, in the form of RFC 9457.
      required: [type, title, status]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: The part of the request that was wrong.}
        violated-policies: {type: array, items: {type: string}}
        retry_after_seconds: {type: number, exclusiveMinimum: 0}
        wait_seconds: {type: number, minimum: 0, description: How much longer a request that the gate would not hold had to wait.}
        reason: {type: string, description: "Why it had to, as a ticket would say."}
        degraded: {type: boolean, description: Decided without Redis.}
        headers: *limitHeaders
    JWKS:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/JWK"}}
    JWK:
      type: object
      required: [kty, crv, alg, use, kid, x]
      properties:
        kty: {type: string, const: OKP}
        crv: {type: string, const: Ed25519}
        alg: {type: string, const: EdDSA}
        use: {type: string, const: sig}
        kid: {type: string}
        x: {type: string}
