// The admin API's replies, as far as the dashboard reads them.

declare const uPlot: any;

interface Operator {
  name: string;
  role: string;
}

interface List<T> {
  items: T[];
  total: number;
}

interface Entry {
  name: string;
  settings: Record<string, any>;
  retired?: boolean;
  overridden?: Record<string, { file: unknown; now: unknown }>;
  adapted?: { factor: number; reason: string };
}

interface Room extends Entry {
  kind: "jobs" | "visitors";
  state: string;
  waiting: number;
  away: number;
  backlogged?: number;
  blocked?: number;
  unproven?: number;
  scheduled?: number;
  kept?: number;
  kept_bytes?: number;
  runtime?: boolean;
  failing?: boolean;
  summary: string;
  limited_by: string;
  clear_seconds?: number;
  warning?: string;
  active: number;
  wait_seconds?: number;
  stock?: number;
  breaker?: string;
  rate_per_second: number;
  totals: Record<"joined" | "refused" | "admitted" | "done" | "failed" | "cancelled" | "expired", number>;
  answers?: Record<string, number>;
  denied?: number;
}

interface Address {
  address: string;
  places?: number;
  share?: number;
  blocked?: boolean;
}

type Counts = Record<"allowed" | "refused" | "shadowed" | "degraded", number>;

interface Rule {
  key?: string;
  rate?: string;
  quota?: string;
  tiers?: object;
}

interface Limit extends Entry {
  rule_names: string[];
  total: Counts;
  recent: Counts;
  quotas: Usage[] | null;
  heaviest: { key: string; value: string; calls: number }[] | null;
}

interface Usage {
  rule: string;
  limit: number;
  used: number;
  remaining: number;
  reset_seconds: number;
  blocked?: boolean;
  exempt?: boolean;
}

interface Ticket {
  address?: string;
  crowded?: boolean;
  code: string;
  state: string;
  position?: number;
  wait_seconds?: number;
  reason?: string;
  subject?: string;
  lane?: string;
  attempts?: number;
  error?: { message: string; outcome_unknown: boolean };
  callback?: { state: string; last_error?: string };
  joined_at: string;
  admitted_at?: string;
  ended_at?: string;
  not_before?: string;
  deadline?: string;
  method?: string;
  path?: string;
  kept?: boolean;
  request?: Message;
  answer?: Message;
}

interface Message {
  path?: string;
  status?: number;
  headers?: Record<string, string | string[]>;
  body?: unknown;
  body_base64?: string;
}

interface Bulk {
  count: number;
  unconfirmed: number;
}

interface FailedCallback {
  id: string;
  room: string;
  ticket: string;
  type: string;
  host: string;
  attempts: number;
  last_error: string;
  failed_at: string;
}

interface AuditEvent {
  time: string;
  actor: string;
  peer?: string;
  action: string;
  kind?: string;
  name?: string;
  detail?: string;
}

interface Alert {
  name: string;
  severity: string;
  kind?: string;
  subject?: string;
  text: string;
  since: string;
}

type Sample = { time: string } & Record<string, number>;
