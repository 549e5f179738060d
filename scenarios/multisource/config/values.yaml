greeting: from-the-second-source
