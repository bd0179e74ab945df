// Send requests to review/server.py. Each resolves to the server's answer, or is rejected with a
// message that the page can show.

const HTTP_FORBIDDEN = 403;

class Server {
  constructor(token) {
    this.token = token;
  }

  get(path) {
    return this.request(path, {});
  }

  postJson(path, value) {
    const headers = { "Content-Type": "application/json" };
    return this.request(path, { method: "POST", headers, body: JSON.stringify(value) });
  }

  postBytes(path, bytes) {
    return this.request(path, { method: "POST", body: bytes });
  }

  async request(path, options) {
    const headers = { ...options.headers, "X-Token": this.token };
    const response = await fetch(path, { ...options, headers }).catch(() => {
      throw new Error("the server does not answer");
    });
    if (response.status === HTTP_FORBIDDEN) {
      throw new Error("the server has been restarted; open its new address");
    }
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
}
