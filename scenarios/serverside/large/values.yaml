kibibytes: 257
