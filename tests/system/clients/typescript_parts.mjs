// Usage: node typescript_parts.mjs URL CALL [legacy]
// Makes the call, which is JSON, and reads each further part. With `legacy` it uses the 1.x client.
const [url, call, legacy] = process.argv.slice(2);

const { Client } = await import(legacy ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StreamableHTTPClientTransport } = await import(
  legacy ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client"
);
const options = legacy ? {} : { versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "typescript-client", version: "1" }, options);
const transport = new StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);

// The client checks a result against the output schema that it has listed.
const { tools } = await client.listTools();
const results = [];
for (let next = JSON.parse(call); next; next = results.at(-1)._meta?.["mcp-axum/more"]) {
  results.push(await client.callTool(next));
}
const revision = legacy ? transport.protocolVersion : client.getNegotiatedProtocolVersion();
await client.close();

console.log(JSON.stringify({ revision, tools, results }));
