// Written by threadline, and replaced by `threadline integrate install`.
import { spawn } from "node:child_process"

const PROGRAM = []
const TIMEOUT_MS = 5000

// Resolves to the hook's output, or to "" on any failure: a session must never suffer for it.
function hook(event, input) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM[0], [...PROGRAM.slice(1), "hook", "opencode", event], {
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    })
    const chunks = []
    const finish = (text) => {
      clearTimeout(timer)
      resolve(text)
    }
    const timer = setTimeout(() => {
      child.kill()
      finish("")
    }, TIMEOUT_MS)
    child.on("error", () => finish(""))
    child.on("close", (code) => finish(code === 0 ? Buffer.concat(chunks).toString("utf8").trim() : ""))
    child.stdout.on("data", (chunk) => chunks.push(chunk))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(input))
  }).catch(() => "")
}

export const Threadline = async ({ client, directory }) => {
  const children = new Map()
  const contexts = new Map()

  const isChild = (id) => {
    if (!children.has(id)) {
      const ask = async () => Boolean((await client.session.get({ path: { id } })).data.parentID)
      children.set(id, ask().catch(() => false))
    }
    return children.get(id)
  }
  const run = async (event, id, fields) =>
    (await isChild(id)) ? "" : hook(event, { session_id: id, cwd: directory, ...fields })

  return {
    // The system prompt is built anew for each request, so the text is added each time.
    "experimental.chat.system.transform": async (input, output) => {
      try {
        const id = input.sessionID
        if (!id) return
        if (!contexts.has(id)) contexts.set(id, run("start", id, { source: "startup" }))
        const text = await contexts.get(id)
        if (text) output.system.push(text)
      } catch {}
    },
    event: async ({ event }) => {
      try {
        const { sessionID: id, info } = event.properties
        if (event.type === "session.created") children.set(info.id, Boolean(info.parentID))
        if (event.type === "session.deleted") for (const known of [children, contexts]) known.delete(info.id)
        if (event.type === "session.compacted") contexts.set(id, run("start", id, { source: "compact" }))
        if (event.type === "session.idle") await run("end", id)
      } catch {}
    },
  }
}
