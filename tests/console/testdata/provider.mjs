// An OpenID provider from npm, which the tests steer with POST /test. Any password will do.
import { createPrivateKey, generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

// groups has each person's, and claims replaces some of the next ID tokens'.
const test = { groups: {}, claims: null };

const provider = new Provider(issuer, {
  clients: [{ client_id: "weir", client_secret: "provider-secret", redirect_uris: process.argv.slice(2), grant_types: ["authorization_code", "refresh_token"] }],
  jwks: { keys: [key] },
  claims: { openid: ["sub"], email: ["email"], groups: ["groups"] },
  pkce: { required: () => true },
  rotateRefreshToken: true, // One that is sent twice ends its sign-in.
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, groups: test.groups[sub] }) }),
});

provider.use(async (ctx, next) => {
  if (ctx.path === "/test") {
    Object.assign(test, await json(ctx.req));
    ctx.status = 204;
    return;
  }
  await next();
  if (test.claims && ctx.body?.id_token) {
    const [header, body] = ctx.body.id_token.split(".");
    const claims = { ...JSON.parse(Buffer.from(body, "base64url")), ...test.claims };
    const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
    ctx.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), createPrivateKey({ key, format: "jwk" })).toString("base64url")}`;
  }
});

server.on("request", provider.callback());
console.log(`issuer ${issuer}`);
process.stdin.on("end", () => process.exit()).resume();
