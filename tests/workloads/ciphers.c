// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls a little of OpenSSL's hand-written assembly, with no start-up cost. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/aes.h>
#include <openssl/bn.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <string.h>

int main(void)
{
	BIGNUM *base = BN_new(), *power = BN_new(), *modulus = BN_new();
	unsigned char data[1024], vector[16] = { 0 };
	SHA256_CTX sha256;
	SHA512_CTX sha512;
	SHA_CTX sha1;
	MD5_CTX md5;
	AES_KEY key;

	memset(data, 0xa7, sizeof(data));
	MD5_Init(&md5);
	MD5_Update(&md5, data, sizeof(data));
	SHA1_Init(&sha1);
	SHA1_Update(&sha1, data, sizeof(data));
	SHA256_Init(&sha256);
	SHA256_Update(&sha256, data, sizeof(data));
	SHA512_Init(&sha512);
	SHA512_Update(&sha512, data, sizeof(data));
	BN_bin2bn(data, 100, base);
	BN_bin2bn(data, 3, power);
	BN_bin2bn(data, 128, modulus);
	BN_mod_exp_mont_consttime(base, base, power, modulus, BN_CTX_new(),
				  NULL);
	AES_set_encrypt_key(data, 128, &key);
	AES_cbc_encrypt(data, data, sizeof(data), &key, vector, AES_ENCRYPT);
	return 0;
}
