// Serves an embedded ClickHouse to clickhouse.go, over HTTP on a Unix socket.
const http = require("node:http");
const { text } = require("node:stream/consumers");
const [chdbModule, dataDir, socket] = process.argv.slice(1);
const { Session } = require(chdbModule);

// A session runs one statement at a time: these are for the writer, the reader and the checksum.
const idle = Array.from({ length: 3 }, () => new Session(dataDir));

const server = http.createServer(async (request, response) => {
  if (request.url === "/readyz") return response.end();
  const session = idle.pop();
  try {
    const result = await session.queryAsync(await text(request), { format: "TabSeparated" });
    response.end(result.text());
  } catch (error) {
    response.writeHead(500).end(String(error));
  } finally {
    idle.push(session);
  }
});
server.keepAliveTimeout = 0; // closing an idle connection could race with the next request
server.listen(socket);
