import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

/** A self-signed certificate for "localhost", built by hand (RFC 5280) since Node can only read them. */
export function selfSigned() {
  const der = (tag, ...parts) => {
    const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.from([tag, ...(content.length < 0x80 ? [] : [0x81]), content.length, ...content]);
  };
  const sequence = (...parts) => der(0x30, ...parts);
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const algorithm = sequence(der(6, [0x2b, 0x65, 0x70]));
  const name = sequence(der(0x31, sequence(der(6, [0x55, 4, 3]), der(0x0c, "localhost"))));
  const validity = sequence(der(0x17, "200101000000Z"), der(0x18, "99991231235959Z"));
  const key = publicKey.export({ type: "spki", format: "der" });
  const signed = sequence(der(2, [1]), algorithm, name, validity, name, key);
  const certificate = sequence(signed, algorithm, der(3, [0], sign(null, signed, privateKey)));
  return {
    cert: new X509Certificate(certificate).toString(),
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
  };
}
